package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.Batch;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.TableWriter;
import java.util.List;
import org.jspecify.annotations.Nullable;

/** Writes one range of a copy as one data file. */
final class CopyWriter implements TableWriter {
  private final TableFiles files;
  private @Nullable NewFile file;

  CopyWriter(TableFiles files) {
    this.files = files;
  }

  @Override
  public Receipt apply(Batch batch) {
    return IcebergSink.guard(
        () -> {
          if (file == null) {
            file = files.create("", files.fields());
          }
          file.write(batch, batch.rows());
          return Receipt.of(batch, file.location());
        });
  }

  @Override
  public List<Fragment> finish() {
    return IcebergSink.guard(
        () ->
            file == null
                ? List.of()
                : List.of(new FileChange.Added(file.finishData(), files.schema())));
  }

  @Override
  public void abort() {
    if (file != null) {
      file.close();
    }
  }
}
