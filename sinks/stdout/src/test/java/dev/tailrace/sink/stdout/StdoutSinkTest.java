package dev.tailrace.sink.stdout;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.fasterxml.jackson.databind.JsonNode;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.Values;
import dev.tailrace.pipeline.changelog.ChangePrinter;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.testkit.RandomTable;
import dev.tailrace.testkit.SinkContract;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Random;
import org.junit.jupiter.api.Nested;
import org.junit.jupiter.api.Test;

class StdoutSinkTest {
  abstract static class Printing extends SinkContract {
    final ByteArrayOutputStream out = new ByteArrayOutputStream();
    boolean terminal;

    @Override
    protected Sink create(Connector.Feed feed, Connector.Context context) {
      return new StdoutSink(new ChangePrinter(out, terminal), feed, context);
    }

    List<Map<String, String>> lines() throws IOException {
      List<Map<String, String>> rows = new ArrayList<>();
      for (String line : out.toString(UTF_8).lines().toList()) {
        Map<String, String> row = new HashMap<>();
        for (Map.Entry<String, JsonNode> field : Json.MAPPER.readTree(line).properties()) {
          row.put(
              field.getKey(),
              field.getValue().isNull()
                  ? null
                  : field.getValue().isTextual()
                      ? field.getValue().asText()
                      : field.getValue().toString());
        }
        rows.add(row);
      }
      return rows;
    }
  }

  @Nested
  class AsChangelog extends Printing {
    @Override
    protected Mode mode() {
      return Mode.CHANGELOG;
    }

    @Override
    protected Optional<List<Map<String, String>>> read() throws IOException {
      return Optional.of(lines());
    }

    @Test
    void aTerminalGetsOneShortLineAChangeAndNoControlCharacter() {
      terminal = true;
      restart();
      commit(
          stageCopy(
              new RandomTable(new Random(0), 1, true).schema(),
              List.of(
                  Arrays.asList(1L, null, "a\u001b[2J\n\u009b\u202e"),
                  List.of(2L, 0, "x".repeat(500)))));
      commit(
          stageChanges(
              List.of(
                  List.of(
                      new RandomTable.Change(
                          Operation.UPDATE,
                          Arrays.asList(1L, null, null),
                          List.of(3L, 5, Values.Mark.UNCHANGED)),
                      new RandomTable.Change(
                          Operation.DELETE, null, Arrays.asList(2L, null, null))))));
      assertThat(
              out.toString(UTF_8)
                  .lines()
                  .map(line -> line.replaceFirst("^\\d\\d:\\d\\d:\\d\\d\\.\\d{3}  ", "")))
          .containsExactly(
              "read     public.t  id=1 n=null body=\"a\\u001B[2J\\n\\u009b\\u202e\"",
              "read     public.t  id=2 n=0 body=" + "x".repeat(77) + "...",
              "update   public.t  id=3 n=5 body=(unchanged)  was {\"id\":1}",
              "delete   public.t  id=2");
    }
  }

  @Nested
  class AsMirror extends Printing {
    @Override
    protected Mode mode() {
      return Mode.MIRROR;
    }

    @Override
    protected Optional<List<Map<String, String>>> read() {
      return Optional.empty();
    }

    @Test
    void printsOneNetChangeForEachRow() throws IOException {
      commit(
          stageCopy(
              new RandomTable(new Random(0), 1, true).schema(), List.of(List.of(1L, 0, "a"))));
      commit(
          stageChanges(
              List.of(
                  List.of(
                      new RandomTable.Change(Operation.UPDATE, null, List.of(1L, 0, "b")),
                      new RandomTable.Change(Operation.UPDATE, null, List.of(1L, 0, "c"))))));
      commit(stageCopy(stamp.shape().schema(), List.of()));
      assertThat(lines())
          .map(row -> row.get("_table") + " " + row.get("_op") + " " + row.get("body"))
          .containsExactly("public.t read a", "public.t update c", "public.t truncate null");
    }
  }
}
