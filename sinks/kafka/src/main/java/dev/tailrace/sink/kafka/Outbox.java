package dev.tailrace.sink.kafka;

import static java.util.Objects.requireNonNullElse;

import com.github.luben.zstd.ZstdInputStreamNoFinalizer;
import com.github.luben.zstd.ZstdOutputStreamNoFinalizer;
import dev.tailrace.builder.Batch;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.store.LocalFiles;
import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import java.util.Collection;
import java.util.List;
import java.util.Set;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicLong;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Keeps encoded records in local files until they are sent, so that a transaction is short and a
 * row that cannot be sent is found before it. A file is zstd frames with checksums.
 */
final class Outbox {
  /**
   * The records of one writer.
   *
   * @param file null if there are none
   */
  record Records(@Nullable String file, boolean ofCopy) implements Fragment {}

  private static final int VERSION = 1;

  private final Path folder;
  // Starts the names of this process's files, which tells them from those that a crash has left.
  private final String own = "v" + VERSION + "-" + UUID.randomUUID() + "-";
  private final AtomicLong count = new AtomicLong();

  Outbox(Path stateDir) {
    this.folder = stateDir.resolve("outbox");
  }

  static List<String> files(List<Fragment> fragments) {
    return fragments.stream()
        .flatMap(fragment -> Stream.ofNullable(((Records) fragment).file()))
        .toList();
  }

  /** Any thread may call this. */
  TableWriter writer(Supplier<Encoder> encoders, boolean ofCopy, String topic) {
    String file = own + count.incrementAndGet();
    return new TableWriter() {
      private @Nullable Encoder encoder;

      @Override
      public Receipt apply(Batch batch) {
        encoder = encoder == null ? encoders.get() : encoder;
        append(file, encoder, batch);
        return Receipt.of(batch, topic);
      }

      @Override
      public List<Fragment> finish() {
        return List.of(new Records(encoder == null ? null : file, ofCopy));
      }

      @Override
      public void abort() {
        delete(List.of(file));
      }
    };
  }

  private void append(String file, Encoder encoder, Batch batch) {
    try (OutputStream bytes =
            Files.newOutputStream(
                LocalFiles.createFolder(folder).resolve(file),
                StandardOpenOption.CREATE,
                StandardOpenOption.APPEND);
        DataOutputStream out =
            new DataOutputStream(
                new BufferedOutputStream(
                    new ZstdOutputStreamNoFinalizer(bytes, 1).setChecksum(true), 64 << 10))) {
      encoder.encode(
          batch,
          message -> {
            try {
              out.writeBoolean(true);
              message.write(out);
            } catch (IOException e) {
              throw failure(e);
            }
          });
    } catch (IOException e) {
      throw failure(e);
    }
  }

  void read(List<String> files, Consumer<Message> reader) {
    for (String file : files) {
      try (InputStream bytes = Files.newInputStream(folder.resolve(file));
          DataInputStream in =
              new DataInputStream(
                  new BufferedInputStream(new ZstdInputStreamNoFinalizer(bytes), 64 << 10))) {
        while (in.read() > 0) {
          reader.accept(Message.read(in));
        }
      } catch (IOException e) {
        throw failure(e);
      }
    }
  }

  /** Whether the files are all there, and as they were written. */
  boolean isWhole(List<String> files) {
    try {
      read(files, message -> {});
      return true;
    } catch (UncheckedIOException e) {
      return false;
    }
  }

  /** Before a commit that refers to them. */
  void sync(List<String> files) {
    try {
      for (String file : files) {
        LocalFiles.sync(folder.resolve(file));
      }
      LocalFiles.sync(folder);
    } catch (IOException e) {
      throw failure(e);
    }
  }

  void delete(Collection<String> files) {
    files.forEach(file -> LocalFiles.deleteQuietly(folder.resolve(file)));
  }

  /** Deletes what earlier processes have left, but for these files. */
  void sweep(Set<String> kept) {
    delete(
        Arrays.stream(requireNonNullElse(folder.toFile().list(), new String[0]))
            .filter(file -> !file.startsWith(own) && !kept.contains(file))
            .toList());
  }

  private UncheckedIOException failure(IOException error) {
    return new UncheckedIOException("cannot use " + folder + ": " + error.getMessage(), error);
  }
}
