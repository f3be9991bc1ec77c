package dev.tailrace.source.mysql;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.RowWriter;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.UnsupportedValueException;
import java.util.ArrayList;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.function.Consumer;
import org.jspecify.annotations.Nullable;

/** Writes the stored rows of a {@link ChildIndex} in one of its table's shapes. */
final class CascadedRows {
  private final Shape shape;
  private final ChildIndex index;
  private final ChildIndex.Layout layout;
  private final List<Cell> columns = new ArrayList<>();

  @FunctionalInterface
  private interface Cell {
    void write(byte[] @Nullable [] row, boolean isNew, RowWriter out);
  }

  /**
   * Throws {@link Fault.Stale} unless the index has the table as the shape does.
   *
   * @param logged for each column of the binlog, its place in the shape's input
   * @param proved whether each change of its columns is known to have left their values alone
   */
  CascadedRows(
      Shape shape,
      List<@Nullable Cells> cells,
      @Nullable MysqlColumnMapping columnMapping,
      List<Integer> logged,
      ChildIndex index,
      ChildIndex.Layout layout,
      CascadeStore store,
      boolean proved) {
    this.shape = shape;
    this.index = index;
    this.layout = layout;
    if (logged.size() != layout.definition().attributes().size()) {
      throw otherColumns();
    }
    for (int i = 0; i < cells.size(); i++) {
      int column = i;
      Cells own = cells.get(column);
      int slot = index.valueSlot(layout, logged.indexOf(column));
      if (own == null) {
        columns.add((row, isNew, out) -> out.writeNull());
      } else if (!logged.contains(column)) {
        columns.add((row, isNew, out) -> requireNonNull(columnMapping).writeAdded(column, out));
      } else if (slot >= 0 && isReadable(index.slots().get(slot), own, store, proved)) {
        columns.add(stored(column, own, slot, store));
      } else if (shape.input().key().isEmpty()
          || shape.input().key().contains(column)
          || isTested(column)) {
        throw otherColumns();
      } else {
        columns.add(this::unknown);
      }
    }
  }

  private static Fault otherColumns() {
    return new Fault.Stale(
        "a foreign key has changed rows of it, and the index of cascades has them with other columns");
  }

  private boolean isTested(int column) {
    return shape.filters().stream().anyMatch(filter -> filter.column() == column);
  }

  /** A mirror needs only the key of an old row. */
  private void unknown(byte[] @Nullable [] row, boolean isNew, RowWriter out) {
    if (isNew || index.whole()) {
      out.writeUnchanged();
    } else {
      out.writeNull();
    }
  }

  /** Whether the stored bytes still mean what they did. */
  private boolean isReadable(
      ChildIndex.Slot slot, Cells cells, CascadeStore store, boolean proved) {
    Definition.Attribute then = slot.column();
    return then.isStoredLike(cells.column)
        && (slot.origin() != null || Objects.equals(then.charset(), cells.column.charset()))
        && (proved || !then.hasLabels() || then.spelling().equals(cells.column.spelling()))
        && (slot.form() != ChildIndex.Form.SEALED
            || store.secrecy().fingerprint().equals(index.secret()));
  }

  private Cell stored(int column, Cells cells, int place, CascadeStore store) {
    ChildIndex.Slot slot = index.slots().get(place);
    if (slot.form() == ChildIndex.Form.DIGEST && shape.needsValues(column)) {
      throw new Fault.Stale(
          "a foreign key has changed rows of it, and only digests are kept of the hidden column \"%s\". With a mask_secret, that costs no copy"
              .formatted(cells.column.name()));
    }
    Secrecy secrecy = store.secrecy();
    Optional<Consumer<RowWriter>> added =
        Optional.ofNullable(slot.origin())
            .flatMap(store::added)
            .flatMap(value -> value.writer(cells));
    return (row, isNew, out) -> {
      if (place >= row.length) {
        added.orElse(RowWriter::writeUnchanged).accept(out);
        return;
      }
      byte[] value = row[place];
      if (value == null) {
        out.writeNull();
      } else {
        StoredValues.write(
            cells,
            slot.form() == ChildIndex.Form.VALUE
                ? value
                : slot.form() == ChildIndex.Form.SEALED
                    ? secrecy.unseal(value)
                    : StoredValues.any(cells.type),
            out);
      }
    };
  }

  boolean isFor(ChildIndex other, ChildIndex.Layout otherLayout) {
    return index.id() == other.id() && layout.after().equals(otherLayout.after());
  }

  void write(byte[] @Nullable [] row, boolean isNew, RowWriter out) {
    int column = 0;
    try {
      for (; column < columns.size(); column++) {
        columns.get(column).write(row, isNew, out);
      }
    } catch (UnsupportedValueException e) {
      throw e.in(shape, column, (key, other) -> columns.get(other).write(row, isNew, key));
    }
  }
}
