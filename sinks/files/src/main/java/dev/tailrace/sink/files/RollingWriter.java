package dev.tailrace.sink.files;

import dev.tailrace.builder.Batch;
import dev.tailrace.pipeline.changelog.ChangeRows;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Receipt;
import dev.tailrace.pipeline.contract.TableWriter;
import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.time.LocalDate;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.commons.io.IOUtils;
import org.apache.commons.io.output.CountingOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * Writes a changelog's rows into staged files, and starts a new one with each day and at the size
 * limit.
 */
final class RollingWriter implements TableWriter {
  private static final long DAY_MICROS = 86_400_000_000L;

  private record OpenFile(
      Manifest.Move move, long day, CountingOutputStream out, Encoder encoder) {}

  private final Archive archive;
  private final FilesConnector.Config config;
  private final BufferAllocator allocator;
  private final Encoder.Opener opener;
  private final List<Manifest.Move> moves = new ArrayList<>();
  private @Nullable OpenFile file;

  RollingWriter(
      Archive archive,
      FilesConnector.Config config,
      BufferAllocator allocator,
      Encoder.Opener opener) {
    this.archive = archive;
    this.config = config;
    this.allocator = allocator;
    this.opener = opener;
  }

  /** A {@code _position} as a part of a file's name, which sorts as it does. */
  static String safe(String position) {
    return position.replaceAll("[^A-Za-z0-9]", "-");
  }

  @Override
  public Receipt apply(Batch batch) {
    // A file may pass its limit by one slice.
    long sliceRows =
        Math.max(
            1,
            (long)
                (batch.rows()
                    * (config.maxFileBytes() / 16.0)
                    / Math.max(1, batch.logicalBytes())));
    return Archive.guard(
        () -> {
          for (int from = 0, to = 0; from < batch.rows(); from = to) {
            long day = day(batch, from);
            while (to < batch.rows() && to - from < sliceRows && day(batch, to) == day) {
              to++;
            }
            try (Batch slice = batch.slice(from, to).flatten(allocator)) {
              fileFor(slice, day).encoder().write(slice);
              slice.check();
            }
          }
          return Receipt.of(batch, config.path().toString());
        });
  }

  private static long day(Batch batch, int row) {
    return Math.floorDiv(batch.column(ChangeRows.COMMITTED_AT).getLong(row), DAY_MICROS);
  }

  private OpenFile fileFor(Batch rows, long day) throws IOException {
    if (file != null && file.day() == day && file.out().getByteCount() < config.maxFileBytes()) {
      return file;
    }
    closeFile();
    String staged = archive.newStaged();
    Manifest.Move move =
        new Manifest.Move(
            staged,
            String.format(
                Locale.ROOT,
                "commit_date=%s/%s_%012d.%s",
                LocalDate.ofEpochDay(day),
                safe(rows.column(ChangeRows.POSITION).getString(0)),
                rows.column(ChangeRows.SEQ).getLong(0),
                config.chosenFormat()));
    moves.add(move);
    CountingOutputStream out =
        new CountingOutputStream(
            new BufferedOutputStream(
                Files.newOutputStream(archive.storage.draft(archive.staged(staged))), 64 << 10));
    file = new OpenFile(move, day, out, opener.open(out));
    return file;
  }

  private void closeFile() throws IOException {
    OpenFile open = file;
    file = null;
    if (open != null) {
      try (OutputStream out = open.out();
          Encoder encoder = open.encoder()) {
        encoder.finish();
      }
      // Here, so that a copy's threads wait for it and the commit need not.
      archive.storage.upload(archive.staged(open.move().staged()));
    }
  }

  @Override
  public List<Fragment> finish() {
    return Archive.guard(
        () -> {
          closeFile();
          return List.copyOf(moves);
        });
  }

  @Override
  public void abort() {
    OpenFile open = file;
    file = null;
    if (open != null) {
      IOUtils.closeQuietly(open.encoder(), open.out());
    }
    moves.forEach(move -> archive.storage.delete(archive.staged(move.staged())));
    moves.clear();
  }
}
