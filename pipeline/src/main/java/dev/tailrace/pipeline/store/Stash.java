package dev.tailrace.pipeline.store;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchCodec;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.TableWriter;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.UUID;
import java.util.function.Supplier;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ReadChannel;

/**
 * Keeps batches in local files until their commit, for a sink that should hold a transaction or a
 * lock only briefly. The files need no sync: after a crash the log is read again.
 */
public final class Stash {
  /** The batches of one writer, end to end in one file. */
  public record Batches(String file, List<Integer> lengths) implements Fragment {}

  private final Path folder;
  private final Connector.Feed feed;
  private final BufferAllocator allocator;
  private boolean swept;

  public Stash(Connector.Feed feed, Connector.Context context) {
    this.folder = context.stateDir().resolve("stash");
    this.feed = feed;
    this.allocator = context.allocator();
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
            : List.of(new Batches(file.toString(), List.copyOf(lengths)));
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
      try (FileChannel channel =
          FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.APPEND)) {
        long start = channel.size();
        BatchCodec.encode(batch, channel);
        return Math.toIntExact(channel.size() - start);
      }
    } catch (IOException e) {
      throw new UncheckedIOException("cannot write to " + folder + ": " + e.getMessage(), e);
    }
  }

  /** Only the process that holds the state folder writes, so what it finds was left by a crash. */
  private synchronized void sweepOnce() throws IOException {
    if (!swept) {
      LocalFiles.empty(folder);
      swept = true;
    }
    if (!Files.isDirectory(folder)) {
      Files.createDirectories(folder);
    }
  }

  /**
   * The batches of the fragments that are a stash's, in order. None is empty, and the caller
   * releases each.
   */
  public Iterator<Batch> read(List<Fragment> fragments) {
    List<Supplier<Batch>> reads = new ArrayList<>();
    for (Fragment fragment : fragments) {
      if (fragment instanceof Batches batches) {
        long end = 0;
        for (int length : batches.lengths()) {
          long at = end;
          reads.add(() -> read(batches.file(), at, length));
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

  private Batch read(String file, long at, int length) {
    try (FileChannel channel = FileChannel.open(Path.of(file));
        ArrowBuf buffer = allocator.buffer(length)) {
      int read = new ReadChannel(channel.position(at)).readFully(buffer.nioBuffer(0, length));
      return BatchCodec.decode(buffer, read, feed.positions(), allocator);
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read " + file + ": " + e.getMessage(), e);
    }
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
