package dev.tailrace.sink.iceberg;

import static java.util.stream.Collectors.toSet;

import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.TableCommit;
import java.io.IOException;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import org.apache.iceberg.FileScanTask;
import org.apache.iceberg.RewriteFiles;
import org.apache.iceberg.RowDelta;
import org.apache.iceberg.TableMetadata;

/**
 * Adds a commit's files to a draft. A mirror gets one snapshot at most, so that each of its
 * snapshots is a state of the source.
 */
final class NextSnapshot {
  private final SinkTable table;
  private final Draft draft;
  private final TableMetadata start;
  private final TableCommit commit;
  private final boolean isChangelog;

  NextSnapshot(SinkTable table, Draft draft, TableCommit commit, boolean isChangelog) {
    this.table = table;
    this.draft = draft;
    this.start = draft.current();
    this.commit = commit;
    this.isChangelog = isChangelog;
  }

  private static Set<String> added(List<Fragment> fragments) {
    return LiveFile.staged(fragments).stream()
        .map(staged -> staged.file.location())
        .collect(toSet());
  }

  /** The files of a commit that lose all their rows in it. */
  static Set<String> needless(TableCommit commit) {
    Set<String> files = new HashSet<>();
    commit
        .fragments()
        .forEach(
            fragment -> {
              if (fragment instanceof FileChange.Deleted deleted && deleted.written() == null) {
                files.add(deleted.file().location());
              }
            });
    files.retainAll(added(commit.fragments()));
    if (truncates(commit)) {
      files.addAll(added(rewritten(commit)));
    }
    return files;
  }

  private static boolean truncates(TableCommit commit) {
    return commit.steps().contains(new TableCommit.Truncate());
  }

  private static List<Fragment> rewritten(TableCommit commit) {
    return commit.steps().stream()
        .filter(TableCommit.Evolve.class::isInstance)
        .flatMap(step -> step.fragments().stream())
        .toList();
  }

  void add() throws IOException {
    List<Fragment> fragments = commit.fragments();
    List<Fragment> rewritten = rewritten(commit);
    if (!rewritten.isEmpty()) {
      requireCurrent(((FileChange.Rewritten) rewritten.get(0)).snapshotId());
    }
    if (isChangelog && !rewritten.isEmpty()) {
      replaceFiles(rewritten);
      fragments = fragments.subList(rewritten.size(), fragments.size());
    }
    // With no snapshot, a reader of changes has nothing to pass over.
    if (fragments.isEmpty() && !truncates(commit) && start.currentSnapshot() != null) {
      return;
    }
    RowDelta delta = draft.table().newRowDelta().set(Marks.POSITION, commit.next().position());
    if (commit.steps().stream().anyMatch(TableCommit.Replace.class::isInstance)) {
      delta.set(Marks.COPY, "true");
    }
    if (truncates(commit) || (!isChangelog && !rewritten.isEmpty())) {
      for (FileScanTask task : table.scan(start)) {
        delta.removeRows(task.file());
        task.deletes().forEach(delta::removeDeletes);
      }
    }
    apply(fragments, delta);
    delta.commit();
  }

  /** As compaction does, so that whoever follows the changelog's appends gets no row again. */
  private void replaceFiles(List<Fragment> rewritten) throws IOException {
    List<FileScanTask> tasks = table.scan(start);
    if (!tasks.isEmpty()) {
      RewriteFiles rewrite =
          draft.table().newRewrite().validateFromSnapshot(start.currentSnapshot().snapshotId());
      for (FileScanTask task : tasks) {
        rewrite.deleteFile(task.file());
        task.deletes().forEach(rewrite::deleteFile);
      }
      LiveFile.staged(rewritten).forEach(staged -> rewrite.addFile(staged.file));
      rewrite.commit();
    }
  }

  private void apply(List<Fragment> fragments, RowDelta delta) {
    Set<String> added = added(fragments);
    Set<String> needless = needless(commit);
    for (Fragment fragment : fragments) {
      if (fragment instanceof FileChange.Added file && !needless.contains(file.file().location())) {
        if (!isChangelog && !file.schema().sameSchema(start.schema())) {
          throw new Fault.Stale("another program changed the columns of the sink's table");
        }
        delta.addRows(file.file());
      } else if (fragment instanceof FileChange.Deleted deleted
          && !needless.contains(deleted.file().location())) {
        if (!added.contains(deleted.file().location())) {
          requireCurrent(deleted.snapshotId());
        }
        deleted.replaced().forEach(delta::removeDeletes);
        if (deleted.written() == null) {
          delta.removeRows(deleted.file());
        } else {
          delta.addDeletes(deleted.written());
        }
      }
    }
  }

  private void requireCurrent(long snapshotId) {
    if (snapshotId != start.currentSnapshot().snapshotId()) {
      throw SinkTable.compacted();
    }
  }
}
