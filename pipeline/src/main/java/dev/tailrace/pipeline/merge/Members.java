package dev.tailrace.pipeline.merge;

import static java.util.Objects.requireNonNullElse;

import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Mapping;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Stamp;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.util.Base64;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.SortedMap;
import java.util.TreeMap;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import java.util.zip.GZIPInputStream;
import java.util.zip.GZIPOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * The checkpoint of a merged table: its columns, of which the first is the source column, and a
 * checkpoint for each member. To the sink, the latter are the table's definition. It is immutable.
 * See docs/internals/formats.md.
 */
final class Members {
  private static final String PREFIX = "merged ";
  private static final int VERSION = 1;

  /**
   * One of the source's tables.
   *
   * @param value what its rows have in the source column
   * @param retired by their names, where its columns are that the others now have in another type
   * @param lost why the merged table has none of its rows, if that is so
   * @param altered why its rows cannot be trusted, if they cannot
   */
  record Member(
      Stamp stamp,
      String value,
      Map<String, String> retired,
      @Nullable String lost,
      @Nullable String altered) {
    /** The name of one of its columns in the merged table. */
    String place(String column) {
      return retired.getOrDefault(column, column);
    }

    Stream<String> places() {
      return lost != null
          ? Stream.empty()
          : stamp.shape().schema().names().stream().map(this::place);
    }

    Member losing(String why) {
      return new Member(stamp, value, Map.of(), why, null);
    }

    /** Without those of some columns of the source that it has in the clear, but for its key. */
    Member without(Set<String> hidden) {
      Shape shape = stamp.shape();
      TableSchema all = shape.schema();
      List<Mapping.Output> outputs = shape.outputs();
      // Metadata columns come last, and are no outputs.
      List<Integer> kept =
          IntStream.range(0, all.size())
              .filter(
                  i ->
                      i >= outputs.size()
                          || all.key().contains(i)
                          || outputs.get(i).mask() != null
                          || !hidden.contains(shape.input().column(outputs.get(i).column()).name()))
              .boxed()
              .toList();
      TableSchema rest =
          new TableSchema(
              kept.stream().map(all::column).toList(),
              all.key().stream().map(kept::indexOf).toList());
      return (lost != null || rest.equals(all))
          ? this
          : new Member(
              stamp.as(Shape.of(shape.table(), rest, shape.definition()), null),
              value,
              retired,
              null,
              altered);
    }

    /** Why it needs a copy, if it does. */
    @Nullable String gap() {
      return lost != null ? lost : altered;
    }
  }

  /** A member, but for its table version. */
  private record Entry(
      int version,
      String position,
      long rows,
      @Nullable Integer era,
      Stamp.@Nullable Exposure exposure,
      Stamp.@Nullable Omissions omissions,
      @Nullable List<Stamp.Change> changes,
      @Nullable String contents,
      String value,
      @Nullable Map<String, String> retired,
      @Nullable String lost,
      @Nullable String altered) {
    static Entry of(Member member) {
      Stamp own = member.stamp;
      return new Entry(
          own.version(),
          own.position(),
          own.rows(),
          own.era(),
          own.exposure(),
          own.omissions(),
          own.changes(),
          own.contents(),
          member.value,
          member.retired.isEmpty() ? null : member.retired,
          member.lost,
          member.altered);
    }

    Member with(Shape shape) {
      return new Member(
          new Stamp(version, position, shape, rows, era, exposure, omissions, changes, contents),
          value,
          requireNonNullElse(retired, Map.of()),
          lost,
          altered);
    }
  }

  /** The table versions are apart from the rest, since they are large and seldom change. */
  private record Definition(int version, String shapes, String members, boolean exposed) {}

  final Stamp stamp;
  final SortedMap<TableId, Member> all;

  /**
   * Whether rows with values that are now hidden were deleted from it, and not replaced with it.
   */
  final boolean exposed;

  private final String shapes;

  private Members(Stamp stamp, SortedMap<TableId, Member> all, Definition definition) {
    this.stamp = stamp;
    this.all = Collections.unmodifiableSortedMap(all);
    this.exposed = definition.exposed;
    this.shapes = definition.shapes;
  }

  static boolean areIn(Stamp stamp) {
    return stamp.shape().definition().startsWith(PREFIX);
  }

  static Members read(Stamp stamp) {
    Definition definition =
        Json.read(stamp.shape().definition().substring(PREFIX.length()), VERSION, Definition.class);
    Shape[] shapes = inflate(definition.shapes, Shape[].class);
    Entry[] entries = inflate(definition.members, Entry[].class);
    SortedMap<TableId, Member> all = new TreeMap<>();
    IntStream.range(0, shapes.length)
        .forEach(i -> all.put(shapes[i].table(), entries[i].with(shapes[i])));
    return new Members(stamp, all, definition);
  }

  /**
   * @param earlier spares compressing what has not changed
   */
  static Members of(
      TableId table,
      TableSchema schema,
      SortedMap<TableId, Member> all,
      Position position,
      boolean exposed,
      @Nullable Members earlier) {
    List<Shape> shapes = shapes(all);
    Definition definition =
        new Definition(
            VERSION,
            (earlier != null && shapes(earlier.all).equals(shapes))
                ? earlier.shapes
                : deflate(shapes),
            deflate(all.values().stream().map(Entry::of).toList()),
            exposed);
    List<Stamp> present =
        all.values().stream().filter(member -> member.lost == null).map(Member::stamp).toList();
    Shape shape = Shape.of(table, schema, PREFIX + Json.write(definition));
    return new Members(
        Stamp.of(
            position,
            present.stream().anyMatch(own -> own.shape().upserts()) ? shape.withUpserts() : shape,
            present.stream().anyMatch(own -> own.rows() == Stamp.UNCOUNTED)
                ? Stamp.UNCOUNTED
                : present.stream().mapToLong(Stamp::rows).sum(),
            present.get(0).mode() == Mode.MIRROR ? null : 0,
            null),
        all,
        definition);
  }

  private static List<Shape> shapes(SortedMap<TableId, Member> all) {
    return all.values().stream().map(member -> member.stamp.shape()).toList();
  }

  TableSchema schema() {
    return stamp.shape().schema();
  }

  private static String deflate(Object value) {
    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
    try (OutputStream out = new GZIPOutputStream(bytes, 1 << 13)) {
      Json.MAPPER.writeValue(out, value);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return Base64.getEncoder().encodeToString(bytes.toByteArray());
  }

  private static <T> T inflate(String text, Class<T> type) {
    try (InputStream in =
        new GZIPInputStream(new ByteArrayInputStream(Base64.getDecoder().decode(text)))) {
      return Json.MAPPER.readValue(in, type);
    } catch (IOException | IllegalArgumentException e) {
      throw new Fault.Fatal(
          "The checkpoint of a merged table is damaged. Restore it, or drop that table in the sink.",
          e);
    }
  }
}
