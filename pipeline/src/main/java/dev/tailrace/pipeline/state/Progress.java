package dev.tailrace.pipeline.state;

import static java.util.stream.Collectors.toMap;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.SharedSink;
import dev.tailrace.pipeline.contract.Sink;
import dev.tailrace.pipeline.transform.Lineage;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * The one small record that a sink stores after its tables' commits and before the acknowledgement.
 * It lets idle tables move on without commits of their own.
 *
 * @param drained whether the sink has had no change since a drain
 * @param verifyCredit null if nothing is verified on a schedule
 */
public record Progress(
    int version,
    List<Entry> tables,
    @Nullable Lineage lineage,
    boolean drained,
    @Nullable VerifyCredit verifyCredit) {
  public static final int VERSION = 4;

  // It lacks only what may be absent.
  private static final int FIRST_VERSION = 1;
  private static final long STILL_FRESH_MILLIS = 10_000;
  private static final long RENEWAL_MILLIS = 300_000;

  /**
   * One table. Positions are as {@link Json#text} gives them.
   *
   * @param committed the position that the table itself had
   * @param complete how far the table is complete, while it still has that position
   * @param resync whether a new copy was asked for, and is still owed
   * @param cutOff see {@link TableLifecycle#cutOff}
   * @param overLimit see {@link TableLifecycle#overLimit}
   * @param freshAt see {@link Mirrors#freshAt}
   */
  public record Entry(
      TableId table,
      TableState state,
      TableLifecycle.@Nullable Pause pause,
      @Nullable String reason,
      @Nullable String committed,
      @Nullable String complete,
      boolean holdsLog,
      boolean resync,
      boolean cutOff,
      @Nullable String overLimit,
      @Nullable Verified verified,
      @Nullable Repaired repaired,
      @Nullable Long freshAt) {
    /** With an earlier time, if the table is still fresh and that time is recent enough. */
    private Entry backdated(@Nullable Long earlier, long now) {
      return (freshAt == null
              || earlier == null
              || now - freshAt > STILL_FRESH_MILLIS
              || freshAt - earlier > RENEWAL_MILLIS)
          ? this
          : new Entry(
              table, state, pause, reason, committed, complete, holdsLog, resync, cutOff, overLimit,
              verified, repaired, earlier);
    }
  }

  /** What a sink holds, given the record that it has returned. See {@link SharedSink}. */
  public static Optional<Progress> in(Sink sink, Optional<String> record) {
    Optional<Progress> whole = record.map(Progress::decode);
    List<Progress> parts =
        sink instanceof SharedSink shared
            ? shared.parts().stream().map(Progress::decode).toList()
            : List.of();
    if (parts.isEmpty()) {
      return whole;
    }
    Map<TableId, Entry> entries = new TreeMap<>();
    Stream.concat(whole.stream(), parts.stream())
        .flatMap(part -> part.tables.stream())
        .forEach(entry -> entries.put(entry.table(), entry));
    return Optional.of(
        new Progress(
            VERSION,
            List.copyOf(entries.values()),
            whole.map(Progress::lineage).orElse(null),
            false,
            null));
  }

  /** Each is a record of one table. */
  public Map<TableId, String> parts() {
    return tables.stream()
        .collect(
            toMap(
                Entry::table,
                entry -> new Progress(VERSION, List.of(entry), null, false, null).encode()));
  }

  public Progress only(Predicate<TableId> wanted) {
    return new Progress(
        version,
        tables.stream().filter(entry -> wanted.test(entry.table())).toList(),
        lineage,
        drained,
        verifyCredit);
  }

  /**
   * Whether this adds nothing to a stored record, but that its tables have stayed fresh for a few
   * more minutes. So an idle pipeline seldom writes to its sinks.
   */
  public boolean repeats(Progress stored, long now) {
    return tables.size() == stored.tables.size()
        && stored.equals(
            new Progress(
                version,
                IntStream.range(0, tables.size())
                    .mapToObj(i -> tables.get(i).backdated(stored.tables.get(i).freshAt(), now))
                    .toList(),
                lineage,
                drained,
                verifyCredit));
  }

  public String encode() {
    return Json.write(this);
  }

  public static Progress decode(String text) {
    Progress found = Json.read(text, FIRST_VERSION, VERSION, Progress.class);
    return new Progress(VERSION, found.tables, found.lineage, found.drained, found.verifyCredit);
  }
}
