package dev.tailrace.source.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Builder;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pgwire.Tuple;
import dev.tailrace.pgwire.types.BinaryDecoders;
import dev.tailrace.pgwire.types.ColumnType;
import dev.tailrace.pgwire.types.Decoder;
import dev.tailrace.pgwire.types.PgType;
import dev.tailrace.pgwire.types.TextDecoders;
import dev.tailrace.pipeline.store.Sql;
import dev.tailrace.testkit.TestDatabase;
import java.math.BigDecimal;
import java.nio.ByteBuffer;
import java.sql.Connection;
import java.sql.SQLException;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.Collections;
import java.util.List;
import java.util.stream.Stream;
import org.apache.arrow.memory.RootAllocator;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.MethodSource;
import org.postgresql.PGConnection;
import org.postgresql.copy.CopyOut;

/**
 * Both forms of random values, as a real server sends them, against what that server computes from
 * them.
 */
class DecodersTest {
  private static final String NUMBER =
      "((random() - 0.5)::numeric * (1 + random()::numeric / 1e15) * 10::numeric ^ floor(random() * %d - %d)::int)";
  private static TestDatabase database;

  @BeforeAll
  static void start() {
    database = new TestDatabase();
  }

  @AfterAll
  static void stop() {
    database.close();
  }

  static Stream<Arguments> types() {
    String micros = "(extract(epoch from v) * 1000000)::int8";
    String words = "(array['', 'NULL', 'a,b', 'q\"\\ {é}', ' x'])[1 + i % 6]";
    return Stream.of(
        Arguments.of("int8", "((random() - 0.5) * 1.8e19)::int8 / 10::int8 ^ (i % 18)", "v"),
        Arguments.of("numeric", "round(" + NUMBER.formatted(90, 45) + ", i % 50)", "v"),
        Arguments.of(
            "numeric",
            "(array['NaN', 'Infinity', '-Infinity', '0', '0.000', '1e4', '-1e-8'])[1 + i % 7]",
            "v"),
        Arguments.of("numeric(38,0)", NUMBER.formatted(39, 0), "v"),
        Arguments.of("numeric(38,37)", NUMBER.formatted(38, 36), "v"),
        Arguments.of("numeric(21,6)", NUMBER.formatted(22, 6), "v"),
        Arguments.of("numeric(7,3)", NUMBER.formatted(8, 3), "v"),
        Arguments.of("numeric(4,4)", NUMBER.formatted(4, 3), "v"),
        Arguments.of("numeric(30,0)", "(i - 500) * 2::numeric ^ 64", "v"),
        Arguments.of("uuid", "md5(i::text)", "v"),
        Arguments.of(
            "date",
            "date '4713-01-01 BC' + (random() * 10 ^ (i % 10))::int",
            "v - date '1970-01-01'"),
        Arguments.of(
            "time",
            "time '00:00' + round(random()::numeric * 86399, i % 7) * interval '1 s'",
            micros),
        Arguments.of(
            "timestamp", "timestamp '4000-01-01 BC' + random() * interval '12000 years'", micros),
        Arguments.of(
            "timestamptz",
            "timestamptz '0003-01-01 BC' + round(random()::numeric * 9e10, i % 7) * interval '1 s'",
            micros),
        Arguments.of(
            "text[]",
            "array[" + words + ", " + words.replace("i %", "i / 6 %") + "]",
            "'[' || array_to_string(v, ', ', 'null') || ']'"),
        Arguments.of(
            "numeric(10,2)[]",
            "array[i / 7.0, null, -i]",
            "'[' || array_to_string(v, ', ', 'null') || ']'"));
  }

  @ParameterizedTest
  @MethodSource("types")
  void binaryAndTextGiveWhatTheServerHas(String type, String generator, String truth)
      throws SQLException {
    try (Connection connection = database.connect();
        RootAllocator allocator = new RootAllocator()) {
      Sql.execute(
          connection,
          "set timezone = 'UTC'; select setseed(0.5); drop table if exists t; create table t (v "
              + type
              + "); insert into t select ("
              + generator
              + ")::"
              + type
              + " from generate_series(1, 1000) i");
      CatalogReader.Contents catalog =
          CatalogReader.read(
              connection,
              new long[] {Sql.one(connection, "select 't'::regclass::int8", row -> row.getLong(1))},
              "none");
      Relation.Attribute attribute = catalog.relations().get(0).attributes().get(0);
      ColumnType column =
          ColumnType.of(attribute.type(), attribute.modifier(), catalog.types()::get);
      TableSchema schema =
          new TableSchema(Collections.nCopies(2, ColumnSpec.of("v", column.type())), List.of());
      List<Decoder> decoders =
          List.of(
              BinaryDecoders.of(column.codec(), column.type(), column.delimiter() != null),
              TextDecoders.of(column.codec(), column.type(), column.delimiter()));
      try (Builder builder =
          Builder.unbounded(new TableId("", ""), Part.STREAM, schema, allocator)) {
        CopyOut copy =
            connection
                .unwrap(PGConnection.class)
                .getCopyAPI()
                .copyOut("copy (select v, concat(v) from t) to stdout (format binary)");
        Tuple tuple = new Tuple(2);
        int at = 19;
        for (byte[] message = copy.readFromCopy();
            message != null;
            message = copy.readFromCopy(), at = 0) {
          if (message.length > 2) {
            tuple.readCopy(message, at, message.length);
            for (int i = 0; i < 2; i++) {
              decoders.get(i).decode(message, tuple.starts[i], tuple.lengths[i], builder);
            }
            builder.endRow();
          }
        }
        try (Batch batch = builder.take()) {
          List<List<String>> decoded =
              batch.view().toRows().stream()
                  .map(row -> row.stream().map(cell -> text(cell)).toList())
                  .toList();
          assertThat(decoded)
              .hasSize(1000)
              .isEqualTo(
                  Sql.query(
                      connection,
                      "select concat(" + truth + ") from t",
                      row -> List.of(row.getString(1), row.getString(1))));
        }
      }
    }
  }

  /** Dates and times as the numbers that they are stored as. */
  private static String text(Object cell) {
    if (cell instanceof LocalDateTime time) {
      return text(time.toInstant(ZoneOffset.UTC));
    }
    return String.valueOf(
        cell instanceof BigDecimal number
            ? number.toPlainString()
            : cell instanceof LocalDate date
                ? date.toEpochDay()
                : cell instanceof LocalTime time
                    ? time.toNanoOfDay() / 1000
                    : cell instanceof Instant time
                        ? time.getEpochSecond() * 1_000_000 + time.getNano() / 1000
                        : cell);
  }

  @Test
  void aVectorBecomesAListOfFloats() {
    ColumnType column =
        ColumnType.of(
            1,
            2,
            oid -> new PgType(1, "vector", 'b', 0, -1, 0, ',', "", "", List.of(), null, List.of()));
    byte[] binary =
        ByteBuffer.allocate(12)
            .putShort((short) 2)
            .putShort((short) 0)
            .putFloat(1.5f)
            .putFloat(-2e-9f)
            .array();
    byte[] text = "[1.5,-2e-09]".getBytes(UTF_8);
    try (RootAllocator allocator = new RootAllocator();
        Builder builder =
            Builder.unbounded(
                new TableId("", ""),
                Part.STREAM,
                new TableSchema(
                    Collections.nCopies(2, ColumnSpec.of("v", column.type())), List.of()),
                allocator)) {
      BinaryDecoders.of(column.codec(), column.type(), false)
          .decode(binary, 0, binary.length, builder);
      TextDecoders.of(column.codec(), column.type(), null).decode(text, 0, text.length, builder);
      builder.endRow();
      try (Batch batch = builder.take()) {
        assertThat(batch.view().toRows().get(0))
            .containsExactly(List.of(1.5f, -2e-9f), List.of(1.5f, -2e-9f));
      }
    }
  }
}
