package dev.tailrace.pipeline.config;

import static java.util.Objects.requireNonNull;

import com.fasterxml.jackson.annotation.JsonCreator;
import java.time.ZoneId;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * What the config asks of tables and columns.
 *
 * @param tables for every sink
 * @param sinks by name; none unless some sink has rules of its own
 * @param secret the key of {@link Mask#HASH}
 * @param newColumns null to hold those of a table that has a hidden column
 * @param newTables null to hold them if any column is hidden
 */
public record Rules(
    List<OfTables> tables,
    @Nullable Secret secret,
    @Nullable Admission newColumns,
    @Nullable Admission newTables,
    OnUnsupportedValue onUnsupportedValue,
    Merges merges,
    Map<String, OfSink> sinks) {
  public static final Rules NONE = new Rules(List.of(), null, null, null, OnUnsupportedValue.PAUSE);

  /** Those that are the same for every sink, and merge nothing. */
  public Rules(
      List<OfTables> tables,
      @Nullable Secret secret,
      @Nullable Admission newColumns,
      @Nullable Admission newTables,
      OnUnsupportedValue onUnsupportedValue) {
    this(tables, secret, newColumns, newTables, onUnsupportedValue, Merges.NONE, Map.of());
  }

  /** Which tables one sink gets, and its own rules for them. */
  public record OfSink(TableSelection selection, List<OfTables> tables) {}

  /** What becomes of something that appears at the source. */
  public enum Admission {
    HOLD,
    INCLUDE
  }

  /** What becomes of a table in a sink when a value would change the type of a column there. */
  public enum OnUnsupportedValue {
    PAUSE,
    TEXT
  }

  /** From the least hidden to the most. */
  public enum Mask {
    HASH,
    REDACT,
    NULLIFY
  }

  public record Secret(String text) {
    // Anyone who sees one hash and knows its value can try keys at leisure.
    private static final int SHORTEST = 16;

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public Secret {
      if (text.length() < SHORTEST) {
        throw new IllegalArgumentException(
            "this is too short to keep values hidden; give at least "
                + SHORTEST
                + " characters, as `openssl rand -hex 32` does");
      }
    }

    @Override
    public String toString() {
      return "(secret)";
    }
  }

  /**
   * One entry of {@code tables:}.
   *
   * @param only null for every column
   */
  public record OfTables(
      TablePattern pattern,
      Map<String, OfColumn> columns,
      @Nullable List<String> only,
      Map<String, Condition> where,
      @Nullable Admission newColumns) {
    public boolean hides() {
      return only != null || columns.values().stream().anyMatch(OfColumn::hides);
    }
  }

  /**
   * The rules for one column. Its {@code zone} goes with {@code as: timestamptz}, and {@code clamp}
   * is {@code infinity: clamp}.
   */
  public record OfColumn(
      boolean drop,
      @Nullable Mask mask,
      @Nullable String rename,
      @Nullable TypeName as,
      @Nullable ZoneId zone,
      boolean clamp) {
    public boolean hides() {
      return drop || mask != null;
    }
  }

  /** Without those that are for any other sink. With null, only the shared ones. */
  public Rules of(@Nullable String sink) {
    return new Rules(
        tables,
        secret,
        newColumns,
        newTables,
        onUnsupportedValue,
        merges,
        sink == null ? Map.of() : Map.of(sink, requireNonNull(sinks.get(sink))));
  }

  /** The sinks' own. */
  public List<OfTables> own() {
    return sinks.values().stream().flatMap(sink -> sink.tables().stream()).toList();
  }

  /** The shared ones, and then the sinks' own. */
  public List<OfTables> entries() {
    return Stream.concat(tables.stream(), own().stream()).toList();
  }

  public boolean holdsNewTables() {
    return newTables == null ? hides() : newTables == Admission.HOLD;
  }

  public boolean hides() {
    return entries().stream().anyMatch(OfTables::hides);
  }

  /** Whether anything is kept from the sinks, now or when it appears. */
  public boolean guards() {
    return newTables == Admission.HOLD
        || newColumns == Admission.HOLD
        || entries().stream().anyMatch(rule -> rule.hides() || rule.newColumns() == Admission.HOLD);
  }
}
