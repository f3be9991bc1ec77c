package dev.tailrace.sink.iceberg;

import dev.tailrace.pipeline.contract.Fragment;
import java.util.List;
import org.apache.iceberg.ContentFile;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.apache.iceberg.Schema;
import org.jspecify.annotations.Nullable;

/** What a writer hands to the commit. */
sealed interface FileChange extends Fragment {
  /** The file that the writer made for this, if any. */
  @Nullable ContentFile<?> written();

  /** A data file, written with the field ids of {@code schema}. */
  record Added(DataFile file, Schema schema) implements FileChange {
    @Override
    public DataFile written() {
      return file;
    }
  }

  /** The files beside this one take the place of all that a snapshot has. */
  record Rewritten(long snapshotId) implements FileChange {
    @Override
    public @Nullable ContentFile<?> written() {
      return null;
    }
  }

  /**
   * Rows that leave a data file.
   *
   * @param written all of the file's deletes, old and new; null if no row of it is left
   * @param replaced the delete files that this makes needless
   * @param snapshotId the snapshot in which the rows were found
   */
  record Deleted(
      DataFile file, @Nullable DeleteFile written, List<DeleteFile> replaced, long snapshotId)
      implements FileChange {}
}
