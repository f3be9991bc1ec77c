package dev.tailrace.sink.iceberg;

import dev.tailrace.pipeline.contract.Fragment;
import java.util.List;
import java.util.function.Supplier;
import org.apache.iceberg.DataFile;
import org.apache.iceberg.DeleteFile;
import org.jspecify.annotations.Nullable;
import org.roaringbitmap.RoaringBitmap;

/** A data file as an open writer sees it: its committed deletes, and the writer's own. */
final class LiveFile {
  final DataFile file;
  final List<DeleteFile> deleteFiles;
  private final Supplier<RoaringBitmap> committedDeletes;
  private @Nullable RoaringBitmap deleted;
  private boolean touched;

  /**
   * The supplier gives a bitmap that this may change, and is asked only once a key is found here.
   */
  LiveFile(DataFile file, List<DeleteFile> deleteFiles, Supplier<RoaringBitmap> committedDeletes) {
    this.file = file;
    this.deleteFiles = deleteFiles;
    this.committedDeletes = committedDeletes;
  }

  RoaringBitmap deleted() {
    if (deleted == null) {
      deleted = committedDeletes.get();
    }
    return deleted;
  }

  /** Returns false if the row was deleted already. */
  boolean delete(int position) {
    boolean wasLive = deleted().checkedAdd(position);
    touched |= wasLive;
    return wasLive;
  }

  /** Whether the writer has deleted its last row. */
  boolean isEmptied() {
    return touched && deleted().getLongCardinality() == file.recordCount();
  }

  /** A file that is not part of the table yet. */
  static LiveFile staged(DataFile file) {
    return new LiveFile(file, List.of(), RoaringBitmap::new);
  }

  static List<LiveFile> staged(List<Fragment> fragments) {
    return fragments.stream()
        .filter(FileChange.Added.class::isInstance)
        .map(added -> staged(((FileChange.Added) added).file()))
        .toList();
  }

  boolean touched() {
    return touched;
  }
}
