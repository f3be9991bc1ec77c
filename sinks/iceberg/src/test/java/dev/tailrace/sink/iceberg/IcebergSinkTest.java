package dev.tailrace.sink.iceberg;

import static java.util.stream.Collectors.joining;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.tailrace.builder.ArrowData;
import dev.tailrace.builder.Batch;
import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.DataType;
import dev.tailrace.builder.Kind;
import dev.tailrace.builder.Operation;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.builder.Values;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.testkit.NestedTable;
import dev.tailrace.testkit.RandomTable;
import java.io.IOException;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneOffset;
import java.time.temporal.ChronoUnit;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.HexFormat;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Random;
import java.util.UUID;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.arrow.vector.IntVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.arrow.vector.complex.StructVector;
import org.apache.commons.io.file.PathUtils;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.FileContent;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.Schema;
import org.apache.iceberg.Snapshot;
import org.apache.iceberg.Table;
import org.apache.iceberg.data.IcebergGenerics;
import org.apache.iceberg.data.Record;
import org.apache.iceberg.data.parquet.GenericParquetWriter;
import org.apache.iceberg.expressions.Expression;
import org.apache.iceberg.expressions.Expressions;
import org.apache.iceberg.io.DataWriter;
import org.apache.iceberg.parquet.Parquet;
import org.apache.iceberg.types.Comparators;
import org.apache.iceberg.types.Conversions;
import org.apache.iceberg.types.Types;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The contract for mirrors, and what is particular to them in Iceberg. */
class IcebergSinkTest extends IcebergContract {
  @Override
  protected Mode mode() {
    return Mode.MIRROR;
  }

  private List<List<Object>> rows(Expression filter) {
    Table table = table();
    return all(IcebergGenerics.read(table).where(filter).build()).stream()
        .map(
            row ->
                IntStream.range(0, table.schema().columns().size())
                    .mapToObj(i -> plain(row.get(i)))
                    .toList())
        .toList();
  }

  /** A value as it is stored, which is the form of its bounds. */
  private static Object plain(Object value) {
    if (value instanceof List<?> list) {
      return list.stream().map(IcebergSinkTest::plain).toList();
    }
    if (value instanceof LocalDate date) {
      return (int) date.toEpochDay();
    }
    if (value instanceof LocalTime time) {
      return time.toNanoOfDay() / 1000;
    }
    if (value instanceof LocalDateTime time) {
      return plain(time.atOffset(ZoneOffset.UTC));
    }
    if (value instanceof OffsetDateTime time) {
      return plain(time.toInstant());
    }
    if (value instanceof Short small) {
      return small.intValue();
    }
    return value instanceof Instant time
        ? time.getEpochSecond() * 1_000_000 + time.getNano() / 1000
        : value;
  }

  private List<FileScanTask> tasks() {
    return all(table().newScan().planFiles());
  }

  private List<Path> filesIn(String name) throws IOException {
    try (Stream<Path> paths = Files.walk(folder.resolve(name))) {
      return paths.filter(Files::isRegularFile).toList();
    }
  }

  /** Writes all live rows into one gzip file with Iceberg's own writer, as another engine would. */
  private DataFile rewriteAll(Table table) throws IOException {
    DataWriter<Record> writer =
        Parquet.writeData(
                table
                    .io()
                    .newOutputFile(table.location() + "/data/" + UUID.randomUUID() + ".parquet"))
            .forTable(table)
            .set("write.parquet.compression-codec", "gzip")
            .createWriterFunc(GenericParquetWriter::create)
            .build();
    try (writer) {
      all(IcebergGenerics.read(table).build()).forEach(writer::write);
    }
    return writer.toDataFile();
  }

  private void compact() throws IOException {
    Table table = table();
    RewriteFiles rewrite =
        table
            .newRewrite()
            .validateFromSnapshot(table.currentSnapshot().snapshotId())
            .addFile(rewriteAll(table));
    tasks()
        .forEach(
            task -> {
              rewrite.deleteFile(task.file());
              task.deletes().forEach(rewrite::deleteFile);
            });
    rewrite.commit();
  }

  @ParameterizedTest
  @ValueSource(booleans = {true, false})
  void nestedCellsAreReadBackFromManyRowGroupsAndFromAnotherEnginesFiles(boolean keyed)
      throws Exception {
    NestedTable source = new NestedTable(99, keyed, 1600);
    commit(stageCopy(source.schema(), source.rows()));
    commit(stageChanges(List.of(Stream.generate(source::change).limit(100).toList())));
    compact();
    commit(stageChanges(List.of(Stream.generate(source::change).limit(100).toList())));
    assertValues(source.rows(), "");
  }

  @Test
  void longListsFillManyPagesAndAreReadBack() throws Exception {
    DataType type = DataType.listOf(DataType.listOf(DataType.of(Kind.INT64)));
    TableSchema schema = new TableSchema(List.of(ColumnSpec.of("l", type)), List.of());
    List<List<Object>> rows =
        LongStream.range(0, 8)
            .mapToObj(
                n ->
                    List.<Object>of(
                        List.of(List.of(), LongStream.range(n, 50_000).boxed().toList())))
            .toList();
    commit(stageCopy(schema, rows));
    commit(
        stageChanges(
            List.of(List.of(new RandomTable.Change(Operation.DELETE, null, rows.get(7))))));
    assertValues(rows.subList(0, 7), "");
  }

  private static ColumnSpec struct(String name, ColumnSpec... fields) {
    return ColumnSpec.of(name, DataType.structOf(List.of(fields)));
  }

  @Test
  void aNestedColumnKeepsAllItsIdsWhileItKeepsItsType() {
    ColumnSpec inner = struct("inner", ColumnSpec.of("v", DataType.vector(2)));
    ColumnSpec same = ColumnSpec.of("same", DataType.mapOf(inner.type(), inner.type()));
    commit(stageCopy(new TableSchema(List.of(struct("s", inner), same), List.of()), List.of()));
    Schema before = table().schema();
    commit(
        stageCopy(
            new TableSchema(List.of(same, struct("s", inner.named("Inner"))), List.of()),
            List.of()));
    assertThat(table().schema().findField("same")).isEqualTo(before.findField("same"));
    assertThat(table().schema().findField("s").fieldId()).isGreaterThan(before.highestFieldId());
  }

  @Test
  void aStructsFieldsHaveMetricsAndWhatRepeatsHasOnlyASize() {
    ColumnSpec column =
        struct("s", ColumnSpec.of("d", Kind.FLOAT64), ColumnSpec.of("v", DataType.vector(1)));
    List<List<Object>> rows =
        Stream.of(
                null,
                Map.of(),
                Map.of("d", 2d, "v", List.of(Float.NaN)),
                Map.of("d", Double.NaN),
                Map.of("d", 5d))
            .map(cell -> Collections.<Object>singletonList(cell))
            .toList();
    commit(stageCopy(new TableSchema(List.of(column), List.of()), List.of()));
    commit(
        stageChanges(
            List.of(
                rows.stream()
                    .map(row -> new RandomTable.Change(Operation.INSERT, null, row))
                    .toList())));
    DataFile file = all(table().newScan().includeColumnStats().planFiles()).get(0).file();
    int id = table().schema().findField("s.d").fieldId();
    assertThat(file.valueCounts()).isEqualTo(Map.of(id, 5L));
    assertThat(file.nullValueCounts()).isEqualTo(Map.of(id, 2L));
    assertThat(file.nanValueCounts()).isEqualTo(Map.of(id, 1L));
    assertThat(file.lowerBounds())
        .isEqualTo(Map.of(id, Conversions.toByteBuffer(Types.DoubleType.get(), 2d)));
    assertThat(file.upperBounds())
        .isEqualTo(Map.of(id, Conversions.toByteBuffer(Types.DoubleType.get(), 5d)));
    assertThat(file.columnSizes())
        .containsOnlyKeys(id, table().schema().findField("s.v.element").fieldId());
    assertThat(rows(Expressions.equal("s.d", 5d))).hasSize(1);
  }

  @Test
  void twoFieldsWithOneDottedPathAreRefused() {
    ColumnSpec c = ColumnSpec.of("c", Kind.INT32);
    TableSchema schema =
        new TableSchema(List.of(struct("a", c.named("b.c"), struct("b", c))), List.of());
    assertThatThrownBy(() -> stageCopy(schema, List.of()))
        .isInstanceOf(Fault.Unfit.class)
        .hasMessageContaining("a.b.c");
  }

  @Test
  void valuesThatArrowKeepsBeneathANullAreNotWritten() throws Exception {
    TableSchema schema =
        new TableSchema(List.of(struct("s", ColumnSpec.of("n", Kind.INT32))), List.of());
    TableCommit empty = stageCopy(schema, List.of());
    TableWriter writer = sink().copyWriter(TABLE, schema, "hidden");
    try (VectorSchemaRoot root = VectorSchemaRoot.create(ArrowData.schema(schema), allocator)) {
      StructVector struct = (StructVector) root.getVector(0);
      struct.getChild("n", IntVector.class).setSafe(0, 1);
      struct.getChild("n", IntVector.class).setSafe(1, 2);
      struct.setIndexDefined(1);
      root.setRowCount(2);
      try (Batch batch = ArrowData.wrap(TABLE, root, allocator)) {
        writer.apply(batch).check(batch);
      }
    }
    commit(new TableCommit(null, empty.next(), List.of(new TableCommit.Replace(writer.finish()))));
    assertValues(List.of(Collections.singletonList(null), List.of(Map.of("n", 2))), "");
  }

  private static Object randomValue(DataType type, Random random, int distinct) {
    if (random.nextInt(8) == 0) {
      return null;
    }
    Random value = new Random(random.nextInt(distinct) * 0x9E3779B97F4A7C15L);
    return switch (type.kind()) {
      case BOOLEAN -> value.nextBoolean();
      case INT16 -> (short) value.nextInt();
      case INT32 -> value.nextInt();
      case INT64 -> value.nextLong();
      case DATE -> LocalDate.ofEpochDay(value.nextInt());
      case TIME -> LocalTime.ofNanoOfDay(value.nextLong(86_400_000_000L) * 1000);
      case TIMESTAMP ->
          (type.utc() ? Instant.EPOCH : LocalDate.EPOCH.atStartOfDay())
              .plus(value.nextLong(), ChronoUnit.MICROS);
      case STRUCT, MAP, VECTOR -> throw new AssertionError(type);
      case FLOAT32 ->
          List.of(Float.NaN, -0f, 0f, value.nextFloat(), -value.nextFloat()).get(value.nextInt(5));
      case FLOAT64 ->
          List.of(Double.NEGATIVE_INFINITY, -0d, value.nextGaussian()).get(value.nextInt(3));
      case DECIMAL ->
          new BigDecimal(
              new BigInteger(130, value)
                  .mod(BigInteger.TEN.pow(type.precision()))
                  .multiply(BigInteger.valueOf(value.nextBoolean() ? 1 : -1)),
              type.scale());
      case STRING ->
          value
              .ints(value.nextInt(30), 0, 5)
              .mapToObj(List.of("a", "\u007f", "é", "名", "😀")::get)
              .collect(joining());
      case BYTES ->
          ByteBuffer.wrap(
              HexFormat.of()
                  .parseHex(
                      "ff".repeat(value.nextInt(45))
                          + HexFormat.of().toHexDigits(value.nextInt())));
      case LIST ->
          Stream.generate(() -> randomValue(type.element(), value, distinct))
              .limit(value.nextInt(4))
              .toList();
    };
  }

  @ParameterizedTest
  @ValueSource(ints = {3, 1_000_000})
  void everyTypeIsWrittenBoundedAndFilledInExactly(int distinct) {
    List<DataType> scalars =
        Stream.concat(
                Stream.of(Kind.values())
                    .filter(kind -> kind != Kind.DECIMAL && !kind.isNested())
                    .map(DataType::of),
                Stream.of(
                    DataType.INSTANT,
                    DataType.decimal(9, 2),
                    DataType.decimal(18, 0),
                    DataType.decimal(19, 19),
                    DataType.decimal(38, 10)))
            .toList();
    List<DataType> types =
        Stream.of(
                Stream.of(DataType.of(Kind.INT64)),
                scalars.stream(),
                scalars.stream().map(DataType::listOf))
            .flatMap(some -> some)
            .toList();
    TableSchema schema =
        new TableSchema(
            IntStream.range(0, types.size())
                .mapToObj(i -> ColumnSpec.of("c" + i, types.get(i)))
                .toList(),
            List.of(0));
    Random random = new Random(distinct);
    List<List<Object>> rows =
        LongStream.range(0, 3000)
            .mapToObj(
                id ->
                    IntStream.range(0, types.size())
                        .mapToObj(i -> i == 0 ? id : randomValue(types.get(i), random, distinct))
                        .toList())
            .toList();
    List<List<Object>> expected =
        rows.stream().map(row -> row.stream().map(IcebergSinkTest::plain).toList()).toList();
    commit(stageCopy(schema, rows));
    assertThat(
            rows(Expressions.alwaysTrue()).stream()
                .sorted(Comparator.comparing(row -> (Long) row.get(0)))
                .toList())
        .isEqualTo(expected);

    for (FileScanTask task : all(table().newScan().includeColumnStats().planFiles())) {
      long first =
          Conversions.<Long>fromByteBuffer(Types.LongType.get(), task.file().lowerBounds().get(1));
      for (int column = 0; column <= scalars.size(); column++) {
        assertStatistics(task.file(), column, expected.subList((int) first, (int) first + 1500));
      }
    }

    List<Object> unchanged = Collections.nCopies(types.size() - 1, Values.Mark.UNCHANGED);
    commit(
        stageChanges(
            List.of(
                LongStream.range(0, 3000)
                    .filter(id -> id % 7 == 0)
                    .mapToObj(
                        id ->
                            new RandomTable.Change(
                                Operation.UPDATE,
                                null,
                                Stream.concat(Stream.of(id), unchanged.stream()).toList()))
                    .toList())));
    assertThat(
            rows(Expressions.alwaysTrue()).stream()
                .sorted(Comparator.comparing(row -> (Long) row.get(0)))
                .toList())
        .isEqualTo(expected);
  }

  private void assertStatistics(DataFile file, int column, List<List<Object>> rows) {
    Types.NestedField field = table().schema().columns().get(column);
    Comparator<Object> order = Comparators.forType(field.type().asPrimitiveType());
    List<Object> present =
        rows.stream().map(row -> row.get(column)).filter(Objects::nonNull).toList();
    List<Object> values =
        present.stream().filter(value -> !value.equals(Float.NaN)).sorted(order).toList();
    Object lower =
        Conversions.fromByteBuffer(field.type(), file.lowerBounds().get(field.fieldId()));
    Object upper =
        Conversions.fromByteBuffer(field.type(), file.upperBounds().get(field.fieldId()));
    assertThat(file.nullValueCounts().get(field.fieldId()))
        .as("%s", field)
        .isEqualTo(rows.size() - present.size());
    assertThat(file.nanValueCounts().getOrDefault(field.fieldId(), 0L))
        .as("%s", field)
        .isEqualTo(present.size() - values.size());
    if (lower instanceof CharSequence
        || lower instanceof ByteBuffer
        || lower instanceof Float
        || lower instanceof Double) {
      assertThat(order.compare(lower, values.get(0))).as("%s", field).isNotPositive();
      assertThat(upper == null || order.compare(upper, values.get(values.size() - 1)) >= 0)
          .as("%s", field)
          .isTrue();
    } else {
      assertThat(List.of(lower, upper))
          .as("%s", field)
          .containsExactly(values.get(0), values.get(values.size() - 1));
    }
  }

  @Test
  void aFilteredReadFindsItsRowsThroughDictionariesAndRowGroupStatistics() {
    TableSchema schema =
        new TableSchema(
            List.of(
                ColumnSpec.of("id", Kind.INT64),
                ColumnSpec.of("s", Kind.STRING),
                ColumnSpec.of("d", DataType.decimal(30, 0))),
            List.of(0));
    // The strings repeat at first, and then stop repeating.
    commit(
        stageCopy(
            schema,
            LongStream.range(0, 20_000)
                .mapToObj(
                    id ->
                        List.of(
                            id,
                            "long prefix ".repeat(5) + (id % 10_000 < 800 ? id % 3 : id),
                            BigDecimal.valueOf(id - 9000)))
                .toList()));
    assertThat(rows(Expressions.equal("s", "long prefix ".repeat(5) + 1))).hasSize(534);
    assertThat(rows(Expressions.equal("s", "long prefix ".repeat(5) + 900))).hasSize(1);
    assertThat(rows(Expressions.lessThan("d", BigDecimal.ZERO))).hasSize(9000);
    assertThat(all(table().newScan().filter(Expressions.equal("id", 5L)).planFiles())).hasSize(1);
  }

  @Test
  void eachCommitIsOneSnapshotAndEachDataFileHasAtMostOnePositionDeleteFile() {
    RandomTable source = copied(4, true);
    for (int i = 0; i < 6; i++) {
      commit(stageChanges(List.of(window(source, 30), window(source, 30))));
    }
    assertThat(tasks())
        .anyMatch(task -> !task.deletes().isEmpty())
        .allMatch(task -> task.deletes().size() <= 1);
    assertThat(tasks().stream().flatMap(task -> task.deletes().stream()))
        .allMatch(file -> file.content() == FileContent.POSITION_DELETES);
    commit(
        stageChanges(List.of(List.of(source.truncate()), window(source, 30), window(source, 30))));
    commit(stageCopy(source.schema(), source.rows()));
    assertThat(table().snapshots()).hasSize(9);
    assertThat(table().currentSnapshot().summary()).containsEntry("total-delete-files", "0");
    assertThat(table().schema().identifierFieldNames()).containsExactly("id");
  }

  @Test
  void goesOnAfterAnotherEngineCompactsAndExpiresEverySnapshotOfOurs() throws IOException {
    RandomTable source = copied(5, true);
    commit(stageChanges(List.of(window(source, 60))));
    compact();
    table().expireSnapshots().expireOlderThan(Long.MAX_VALUE).commit();
    assertThat(table().snapshots()).hasSize(1);
    restart();
    assertThat(sink().stored(TABLE)).contains(new Sink.Stored(stamp, null));
    commit(stageChanges(List.of(window(source, 60))));
    assertRows(source.rows());
  }

  @Test
  void aCompactionWhileChangesAreStagedFailsTheCommitAndTheNextTryGoesThrough() throws IOException {
    RandomTable source = copied(6, true);
    List<List<RandomTable.Change>> changes = List.of(window(source, 60));
    TableCommit staged = stageChanges(changes);
    compact();
    assertThat(sink().commit(List.of(staged)))
        .singleElement()
        .isInstanceOfSatisfying(
            Outcome.Failed.class,
            failed -> assertThat(failed.cause()).isInstanceOf(Fault.Conflict.class));
    commit(stageChanges(changes));
    assertRows(source.rows());
  }

  @Test
  void aRollbackOrAForeignWriteIsNoticedAndACopyFixesIt() throws IOException {
    RandomTable source = copied(7, true);
    Snapshot first = table().currentSnapshot();
    commit(stageChanges(List.of(window(source, 60))));
    table().manageSnapshots().rollbackTo(first.snapshotId()).commit();
    assertThat(sink().stored(TABLE).orElseThrow().altered()).contains("rolled back");
    assertThatThrownBy(() -> stageChanges(List.of(window(source, 1))))
        .isInstanceOf(Fault.Stale.class);

    commit(stageCopy(source.schema(), source.rows()));
    assertThat(sink().stored(TABLE).orElseThrow().altered()).isNull();
    assertRows(source.rows());
    table().newAppend().appendFile(rewriteAll(table())).commit();
    assertThat(sink().stored(TABLE).orElseThrow().altered()).contains("another program wrote");
  }

  @Test
  void aLostOrDamagedKeyIndexIsBuiltAgain() throws IOException {
    RandomTable source = copied(8, true);
    Random random = new Random(8);
    for (int round = 0; round < 9; round++) {
      commit(stageChanges(List.of(window(source, 40))));
      assertRows(source.rows());
      assertThat(filesIn("state")).isNotEmpty();
      for (Path index : filesIn("state")) {
        byte[] bytes = Files.readAllBytes(index);
        if (bytes.length > 0) {
          bytes[random.nextInt(bytes.length)] ^= 1;
        }
        Files.write(index, round % 3 == 0 ? Arrays.copyOf(bytes, bytes.length / 2) : bytes);
      }
      if (round % 3 == 1) {
        PathUtils.deleteDirectory(folder.resolve("state"));
      }
    }
  }

  @Test
  void findsTheKeysAtBothEndsOfEachFilesRange() {
    RandomTable shape = new RandomTable(new Random(1), 1, true);
    List<List<Long>> ranges =
        List.of(
            List.of(Long.MIN_VALUE, -300L, -257L),
            List.of(-256L, -2L, -1L),
            List.of(0L, 1L, 255L),
            List.of(256L, 1L << 40, Long.MAX_VALUE));
    commit(stageCopy(shape.schema(), List.of()));
    for (List<Long> range : ranges) {
      commit(
          stageChanges(
              List.of(
                  range.stream()
                      .map(
                          id ->
                              new RandomTable.Change(
                                  Operation.INSERT, null, List.<Object>of(id, 0, "")))
                      .toList())));
    }
    commit(
        stageChanges(
            List.of(
                ranges.stream()
                    .flatMap(range -> Stream.of(range.get(0), range.get(2)))
                    .map(
                        id ->
                            new RandomTable.Change(
                                Operation.DELETE, null, Arrays.<Object>asList(id, null, null)))
                    .toList())));
    assertThat(site.tasks()).hasSize(ranges.size());
    assertRows(ranges.stream().map(range -> List.<Object>of(range.get(1), 0, "")).toList());
  }

  @Test
  void findsLongKeysThatShareAPrefixAndManyEqualRowsAcrossBlocks() {
    TableSchema schema = new TableSchema(List.of(ColumnSpec.of("s", Kind.STRING)), List.of());
    List<List<Object>> rows =
        IntStream.range(0, 6000)
            .mapToObj(i -> List.<Object>of("x".repeat(100) + (i % 2 == 0 ? 0 : i * 7919 % 10_000)))
            .toList();
    commit(stageCopy(schema, rows));
    commit(
        stageChanges(
            List.of(
                rows.subList(0, 5000).stream()
                    .map(row -> new RandomTable.Change(Operation.DELETE, null, row))
                    .toList())));
    assertRows(rows.subList(5000, 6000));
  }

  @Test
  void aChangeToARowThatIsNotThereMeansANewCopy() {
    copied(9, true);
    assertThatThrownBy(
            () ->
                stageChanges(
                    List.of(
                        List.of(
                            new RandomTable.Change(
                                Operation.UPDATE, null, List.of(-1L, 0, Values.Mark.UNCHANGED))))))
        .isInstanceOf(Fault.Stale.class);
  }

  @Test
  void neverTakesOverATableOfAnotherPipeline() {
    RandomTable source = copied(10, true);
    try (Sink other = create("other")) {
      assertThat(other.stored(TABLE)).isEmpty();
      assertThatThrownBy(() -> other.copyWriter(TABLE, source.schema(), "copy"))
          .isInstanceOf(Fault.Unfit.class)
          .hasMessageContaining("did not create");
      assertThat(
              other.commit(
                  List.of(
                      new TableCommit(null, stamp, List.of(new TableCommit.Replace(List.of()))))))
          .singleElement()
          .isInstanceOf(Outcome.Failed.class);
    }
    assertRows(source.rows());
  }

  @Test
  void discardedWorkLeavesNoFile() throws IOException {
    RandomTable source = copied(11, true);
    List<Path> before = filesIn("lake");
    sink().discard(stageChanges(List.of(window(source, 60), window(source, 60))).fragments());
    assertThat(filesIn("lake")).containsExactlyInAnyOrderElementsOf(before);
  }

  @Test
  void aCopiedOrMovedWarehouseIsRefusedAndALinkToItIsNot() throws IOException {
    copied(12, true);
    Path copy = Files.createDirectory(folder.resolve("copy"));
    PathUtils.copyDirectory(folder.resolve("lake"), copy);
    try (Sink linked =
            new IcebergSink(
                Site.config(
                    Files.createSymbolicLink(folder.resolve("link"), folder.resolve("lake"))),
                feed(),
                context("test"));
        Sink copied = new IcebergSink(Site.config(copy), feed(), context("test"))) {
      assertThat(linked.stored(TABLE)).isPresent();
      assertThatThrownBy(() -> copied.stored(TABLE)).hasMessageContaining("moved or copied");
      PathUtils.deleteDirectory(folder.resolve("lake"));
      copied.open();
      assertThatThrownBy(() -> copied.stored(TABLE)).hasMessageContaining("moved or copied");
    }
  }
}
