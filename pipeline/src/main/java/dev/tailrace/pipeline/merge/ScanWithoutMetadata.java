package dev.tailrace.pipeline.merge;

import dev.tailrace.builder.Column;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableStore;
import java.util.List;
import java.util.function.IntPredicate;

/** A mirror as its source has it. */
record ScanWithoutMetadata(TableStore.Scan whole, Connector.Context context)
    implements TableStore.Scan {
  @Override
  public Stamp stamp() {
    return MetadataColumns.strip(whole.stamp());
  }

  @Override
  public int parts() {
    return whole.parts();
  }

  @Override
  public void read(int part, IntPredicate wanted, RowWriter out) {
    int own = schema().size();
    MemberScan.read(
        whole,
        part,
        column -> column < own && wanted.test(column),
        context,
        batch -> {
          List<Column> cells = batch.columns().subList(0, own);
          for (int row = 0; row < batch.rows(); row++) {
            out.writeCells(cells, row);
            out.endRow();
          }
        });
  }

  @Override
  public void trust() {
    whole.trust();
  }

  @Override
  public void close() {
    whole.close();
  }
}
