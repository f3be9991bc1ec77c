package dev.tailrace.daemon.admin;

import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.jspecify.annotations.Nullable;

/** What the admin API of a folder acts on. Any thread may use it. */
public interface FolderControls {
  /**
   * The answer to a reload.
   *
   * @param done a sentence for each pipeline that was started, stopped or reloaded
   * @param errors one for each file that could not be applied
   */
  record Reloaded(int version, List<String> done, List<String> errors) {
    public static final int VERSION = 1;
  }

  FolderStatus status();

  /** Completes once all pipelines have ended. The process then does too. */
  CompletableFuture<FolderStatus> drain();

  /** Reloads the file of this name, changed or not; with null, all that have changed. */
  CompletableFuture<Reloaded> reload(@Nullable String file);
}
