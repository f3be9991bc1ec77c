package dev.tailrace.daemon;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.io.StringReader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.sql.Statement;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.stream.Stream;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.postgresql.PGConnection;

/**
 * The SQL cases. At each {@code -- sync} line, every table must equal its mirrors, and what its
 * changelogs replay to.
 */
class CasesTest extends EverySinkTest {
  private static final Path CASES = Rig.HOME.resolve("daemon/src/test/resources/cases");

  static List<String> cases() throws IOException {
    try (Stream<Path> files = Files.list(CASES)) {
      return files.map(file -> file.getFileName().toString()).sorted().toList();
    }
  }

  @ParameterizedTest
  @MethodSource("cases")
  void passesWithOneRunAtEachSync(String name) throws Exception {
    play(
        name,
        () -> {
          rig.sync();
          sinks.assertAgree();
        });
    rig.assertVerified();
    assertNoNeedlessCopy(name);
  }

  @ParameterizedTest
  @MethodSource("cases")
  void passesWithOneDaemonThroughout(String name) throws Exception {
    List<Process> daemon = new ArrayList<>();
    play(
        name,
        () -> {
          if (daemon.isEmpty()) {
            daemon.add(rig.start());
          }
          rig.awaitSync();
          sinks.assertAgree();
        });
    assertThat(rig.log()).doesNotContain("WARN");
    if (needsNoCopy(name)) {
      assertThat(rig.log())
          .as("in any sink")
          .doesNotContainPattern("copying, because (?!it is new)");
    }
    assertNoNeedlessCopy(name);
  }

  /** A new copy would hide any fault of the stream. */
  private static boolean needsNoCopy(String name) {
    return name.matches("(rows-|txn-|types-|schema-rename|tables-(partitioned|created|inh|odd)).*");
  }

  private void assertNoNeedlessCopy(String name) {
    if (needsNoCopy(name)) {
      assertThat(Comparison.tables(db)).allMatch(table -> rig.copiesOf(table) == 1);
    }
  }

  interface Sync {
    void run() throws IOException;
  }

  /** As much of psql as the cases use: statements that end a line, and COPY data. */
  private void play(String name, Sync sync) throws IOException, SQLException {
    try (Connection session = db.connect();
        Statement statement = session.createStatement()) {
      statement.setEscapeProcessing(false);
      StringBuilder sql = new StringBuilder();
      for (Iterator<String> lines = Files.readAllLines(CASES.resolve(name)).iterator();
          lines.hasNext(); ) {
        String line = lines.next();
        if (line.equals("-- sync")) {
          sync.run();
        } else if (line.endsWith("from stdin;")) {
          String data =
              Stream.generate(lines::next)
                  .takeWhile(row -> !row.equals("\\."))
                  .collect(joining("\n"));
          session.unwrap(PGConnection.class).getCopyAPI().copyIn(line, new StringReader(data));
        } else if (!line.startsWith("--")
            && sql.append(line).append('\n').toString().endsWith(";\n")) {
          statement.execute(sql.toString());
          sql.setLength(0);
        }
      }
    }
  }
}
