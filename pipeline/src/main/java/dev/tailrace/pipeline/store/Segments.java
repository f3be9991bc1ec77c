package dev.tailrace.pipeline.store;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.BatchCodec;
import dev.tailrace.builder.DamagedBatchException;
import dev.tailrace.builder.Position;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.channels.FileChannel;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.function.Function;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.ipc.ReadChannel;

/** Batches that lie end to end in a file, each as Arrow IPC with its CRC. */
public final class Segments {
  private Segments() {}

  /** Returns the segment's length. */
  public static int write(Batch batch, Path file, long at) throws IOException {
    try (FileChannel channel =
        FileChannel.open(file, StandardOpenOption.CREATE, StandardOpenOption.WRITE)) {
      BatchCodec.encode(batch, channel.position(at));
      return Math.toIntExact(channel.position() - at);
    }
  }

  public static Batch read(
      Path file,
      long at,
      int length,
      Function<byte[], Position> positions,
      BufferAllocator allocator) {
    try (FileChannel channel = FileChannel.open(file)) {
      if (length <= 0 || at + length > channel.size()) {
        throw new DamagedBatchException(file + " is cut short");
      }
      try (ArrowBuf buffer = allocator.buffer(length)) {
        int read = new ReadChannel(channel.position(at)).readFully(buffer.nioBuffer(0, length));
        return BatchCodec.decode(buffer, read, positions, allocator);
      }
    } catch (NoSuchFileException e) {
      throw new DamagedBatchException(file + " is missing");
    } catch (IOException e) {
      throw new UncheckedIOException("cannot read " + file + ": " + e.getMessage(), e);
    }
  }
}
