package dev.tailrace.pipeline.store;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.DamagedBatchException;
import dev.tailrace.builder.keys.KeyTable;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.contract.TableWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Iterator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Supplier;
import org.apache.arrow.memory.BufferAllocator;
import org.jspecify.annotations.Nullable;

/**
 * Keeps batches in local files until their commit, for a sink that should hold a transaction or a
 * lock only briefly. The files need no sync: after a crash the log is read again.
 */
public final class Stash {
  /**
   * The batches of one writer, end to end in one file, and by batch the rows that no longer count.
   */
  public record Batches(String file, List<Integer> lengths, Map<Integer, BitSet> removed)
      implements Fragment {}

  private static final int KEY_BYTES = 16 << 20;

  private final Path folder;
  private final Connector.Feed feed;
  private final BufferAllocator allocator;
  private final Set<Path> kept = ConcurrentHashMap.newKeySet();
  private boolean swept;

  public Stash(Connector.Feed feed, Connector.Context context) {
    this.folder = context.stateDir().resolve("stash");
    this.feed = feed;
    this.allocator = context.allocator();
  }

  public BufferAllocator allocator() {
    return allocator;
  }

  /** Whether it is one of this stash's, and not another's. */
  public boolean has(Fragment fragment) {
    return fragment instanceof Batches batches && Path.of(batches.file()).startsWith(folder);
  }

  /** Any thread may call this. A truncate drops the batches before it. */
  public TableWriter writer() {
    Path file = folder.resolve(UUID.randomUUID().toString());
    List<Integer> lengths = new ArrayList<>();
    return new TableWriter() {
      @Override
      public Receipt apply(Batch batch) {
        if (batch.signal() != null) {
          abort();
        } else if (batch.rows() > 0) {
          lengths.add(append(batch, file));
        }
        return Receipt.of(batch, file.toString());
      }

      @Override
      public List<Fragment> finish() {
        return lengths.isEmpty()
            ? List.of()
            : List.of(new Batches(file.toString(), List.copyOf(lengths), Map.of()));
      }

      @Override
      public void abort() {
        lengths.clear();
        LocalFiles.deleteQuietly(file);
      }
    };
  }

  private int append(Batch batch, Path file) {
    try {
      sweepOnce();
      return Segments.write(batch, file, Files.exists(file) ? Files.size(file) : 0);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot write to " + folder + ": " + e.getMessage(), e);
    }
  }

  /** Only the process that holds the state folder writes, so what it finds was left by a crash. */
  private synchronized void sweepOnce() throws IOException {
    if (!swept) {
      LocalFiles.empty(folder, kept);
      swept = true;
    }
    if (!Files.isDirectory(folder)) {
      Files.createDirectories(folder);
    }
  }

  /** The bytes of the largest batch among the fragments that are a stash's. */
  public static int largest(List<Fragment> fragments) {
    return fragments.stream()
        .filter(Batches.class::isInstance)
        .flatMap(fragment -> ((Batches) fragment).lengths().stream())
        .reduce(0, Math::max);
  }

  /** The batches of the fragments that are a stash's, in order. The caller releases each. */
  public Iterator<Batch> read(List<Fragment> fragments) {
    List<Supplier<Batch>> reads = new ArrayList<>();
    for (Fragment fragment : fragments) {
      if (fragment instanceof Batches batches) {
        long end = 0;
        for (int i = 0; i < batches.lengths().size(); i++) {
          long at = end;
          int length = batches.lengths().get(i);
          BitSet removed = batches.removed().get(i);
          reads.add(
              () ->
                  without(
                      Segments.read(
                          Path.of(batches.file()), at, length, feed.positions(), allocator),
                      removed));
          end += length;
        }
      }
    }
    // A stream's iterator would read a batch in hasNext, and nobody might release it.
    Iterator<Supplier<Batch>> next = reads.iterator();
    return new Iterator<>() {
      @Override
      public boolean hasNext() {
        return next.hasNext();
      }

      @Override
      public Batch next() {
        return next.next().get();
      }
    };
  }

  private Batch without(Batch batch, @Nullable BitSet removed) {
    try (batch) {
      return removed == null
          ? batch.retain()
          : batch.view().filter(row -> !removed.get(row)).flatten(allocator);
    }
  }

  /** See {@link TableStore#keep}. */
  public void keep(List<Fragment> copy) {
    copy.forEach(fragment -> kept.add(Path.of(((Batches) fragment).file())));
  }

  /**
   * See {@link TableStore#resume}. Files are not synced, so each batch is read, and its CRC
   * checked.
   */
  public void resume(List<Fragment> copy) {
    try {
      read(copy).forEachRemaining(Batch::close);
    } catch (UncheckedIOException | DamagedBatchException e) {
      throw new Fault.Stale("state_dir has lost a part of its copy");
    }
  }

  /** See {@link TableStore#without}. It reads the copy once for each {@link #KEY_BYTES} of keys. */
  public TableStore.Staged without(List<Fragment> copy, Iterator<Batch> removals) {
    List<Batches> result =
        copy.stream()
            .map(Batches.class::cast)
            .map(old -> new Batches(old.file(), old.lengths(), new HashMap<>()))
            .toList();
    long rows;
    do {
      KeyTable keys = new KeyTable();
      while (removals.hasNext() && keys.keys().totalBytes() < KEY_BYTES) {
        try (Batch window = removals.next()) {
          int[] key = window.schema().identity();
          for (int row = 0; row < window.rows(); row++) {
            var unused = keys.numberOfRow(window.columns(), key, row);
          }
        }
      }
      rows = 0;
      for (int i = 0; i < result.size(); i++) {
        rows += mark(read(List.of(copy.get(i))), keys, result.get(i).removed());
      }
    } while (removals.hasNext());
    return new TableStore.Staged(List.copyOf(result), rows);
  }

  /** Returns how many rows are left. */
  private static long mark(Iterator<Batch> batches, KeyTable keys, Map<Integer, BitSet> removed) {
    long rows = 0;
    for (int i = 0; batches.hasNext(); i++) {
      try (Batch batch = batches.next()) {
        int[] key = batch.schema().identity();
        for (int row = 0; row < batch.rows(); row++) {
          if (keys.hasRow(batch.columns(), key, row)) {
            removed.computeIfAbsent(i, none -> new BitSet()).set(row);
          }
        }
        rows += batch.rows() - removed.getOrDefault(i, new BitSet()).cardinality();
      }
    }
    return rows;
  }

  /** No sink's table refers to these files, so they may go after any outcome. */
  public void delete(List<Fragment> fragments) {
    for (Fragment fragment : fragments) {
      if (fragment instanceof Batches batches) {
        LocalFiles.deleteQuietly(Path.of(batches.file()));
      }
    }
  }
}
