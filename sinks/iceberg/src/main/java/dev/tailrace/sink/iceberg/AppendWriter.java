package dev.tailrace.sink.iceberg;

import dev.tailrace.builder.Batch;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.TableWriter;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import org.jspecify.annotations.Nullable;

/**
 * Writes rows that replace none: a range of a copy as one data file, or each window of a changelog
 * as one.
 */
final class AppendWriter implements TableWriter {
  private final TableFiles files;
  private final boolean filePerBatch;
  private final List<FileChange.Added> added = new ArrayList<>();
  private @Nullable NewFile file;

  /** Any number of tables may have a stream's writer, so those keep no file open. */
  AppendWriter(TableFiles files, boolean filePerBatch) {
    this.files = files;
    this.filePerBatch = filePerBatch;
  }

  @Override
  public Receipt apply(Batch batch) {
    return IcebergSink.guard(
        () -> {
          if (file == null) {
            file = files.create("", files.fields());
          }
          file.write(batch, batch.rows());
          if (filePerBatch) {
            finishFile();
          }
          return Receipt.of(batch, files.location());
        });
  }

  private void finishFile() throws IOException {
    if (file != null) {
      added.add(new FileChange.Added(file.finishData(), files.schema()));
    }
    file = null;
  }

  @Override
  public List<Fragment> finish() {
    return IcebergSink.guard(
        () -> {
          finishFile();
          return List.copyOf(added);
        });
  }

  @Override
  public void abort() {
    if (file != null) {
      file.close();
    }
    added.forEach(done -> IcebergSink.deleteQuietly(files.io(), done.file().location()));
    added.clear();
  }
}
