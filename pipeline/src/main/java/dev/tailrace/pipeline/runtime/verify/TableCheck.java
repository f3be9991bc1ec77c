package dev.tailrace.pipeline.runtime.verify;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Position;
import dev.tailrace.pipeline.buffer.Execution;
import dev.tailrace.pipeline.config.Condition;
import dev.tailrace.pipeline.contract.ExactSnapshot;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.History;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Slice;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.runtime.command.Command;
import dev.tailrace.pipeline.runtime.copy.CopyTarget;
import dev.tailrace.pipeline.runtime.copy.PatchWriter;
import dev.tailrace.pipeline.runtime.copy.Reads;
import dev.tailrace.pipeline.runtime.delivery.CatchUpCommit;
import dev.tailrace.pipeline.runtime.delivery.SinkLink;
import dev.tailrace.pipeline.state.Mirror;
import dev.tailrace.pipeline.transform.RowTest;
import dev.tailrace.pipeline.verify.Comparison;
import dev.tailrace.pipeline.verify.Difference;
import dev.tailrace.pipeline.verify.Rows;
import dev.tailrace.pipeline.verify.Tally;
import dev.tailrace.pipeline.verify.Verdict;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.Consumer;
import java.util.function.Supplier;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Compares one table under a snapshot with those of its mirrors that have the same rules. One
 * thread of the copy pool runs it, with the help of the others.
 */
final class TableCheck {
  /** A mirror that stands at the snapshot's position. */
  record Subject(Mirror mirror, SinkLink link, Stamp stamp, Position position, boolean repair) {}

  /** With a patch, if that was asked for and will do. */
  record Finding(
      Subject subject, Verdict verdict, boolean repairable, @Nullable CatchUpCommit patch) {}

  private final Source source;
  private final Reads reads;
  private final Snapshot snapshot;
  private final Snapshot.Plan plan;
  private final Shape shape;
  private final Slice slice;
  private final Region region;
  // By range, before any filter.
  private final Map<Integer, Long> rowsRead = new ConcurrentHashMap<>();

  /** Throws {@link Fault.Usage} if the command's partition or keys do not fit the table. */
  TableCheck(
      Reads reads, Snapshot snapshot, Snapshot.Plan whole, String sink, Command.Verify command) {
    this.source = reads.source;
    this.reads = reads;
    this.snapshot = snapshot;
    this.shape = whole.shape().requireFor(sink);
    this.slice = slice(source, shape, command);
    this.plan = command.namesPart() ? snapshot.plan(shape.table(), slice) : whole;
    this.region = slice.region().inSinks(shape);
  }

  private static Slice slice(Source source, Shape shape, Command.Verify command) {
    if (command.partition() != null) {
      return source
          .partitioning()
          .orElseThrow(
              () ->
                  new Fault.Usage(
                      "This source has no partitions to name. Give --from and --to instead."))
          .named(shape, command.partition());
    }
    if (!command.namesPart()) {
      return Slice.WHOLE;
    }
    int column =
        shape.input().key().stream()
            .findFirst()
            .filter(shape::isVerbatim)
            .orElseThrow(
                () ->
                    new Fault.Usage(
                        shape.table()
                            + " has no key that its mirrors hold in the clear, so leave --from and --to out."));
    Region region =
        new Region.All(
            Stream.<Region>concat(
                    Stream.ofNullable(command.from())
                        .map(low -> new Region.Test(column, Condition.Operator.GTE, List.of(low))),
                    Stream.ofNullable(command.to())
                        .map(
                            high -> new Region.Test(column, Condition.Operator.LTE, List.of(high))))
                .toList());
    try {
      var unused = RowTest.of(shape.input(), region);
    } catch (Fault.Unfit e) {
      throw new Fault.Usage(
          String.valueOf(e.getMessage()).replaceFirst("^`where`", "--from and --to"));
    }
    return new Slice(region, null);
  }

  /**
   * Runs {@code pinned} once commits can no longer change what is compared. Throws a {@link Fault}
   * if it should be tried again.
   */
  Map<Mirror, Finding> run(List<Subject> subjects, Runnable pinned) {
    Map<Subject, TableStore.Scan> scans = new LinkedHashMap<>();
    Map<Mirror, Finding> findings = new LinkedHashMap<>();
    Execution execution = reads.execution();
    try {
      for (Subject subject : subjects) {
        TableStore.Scan scan =
            subject.link().destination.store().orElseThrow().scan(shape.table(), region);
        scans.put(subject, scan);
        if (!scan.stamp().equals(subject.stamp())) {
          throw new Fault.Conflict("the mirror took a newer commit meanwhile");
        }
      }
      pinned.run();
      Map<Subject, String> damage = new ConcurrentHashMap<>();
      Tally ofSource = new Tally(sourceRows(), execution);
      Map<Subject, Tally> ofSinks = new LinkedHashMap<>();
      scans.forEach(
          (subject, scan) ->
              ofSinks.put(
                  subject, new Tally(sinkRows(scan, why -> damage.put(subject, why)), execution)));
      reads.pool.runAll(
          Stream.concat(Stream.of(ofSource), ofSinks.values().stream())
              .flatMap(Tally::tasks)
              .toList());
      damage.replaceAll((subject, why) -> "it cannot be read: " + why);
      miscount().ifPresent(why -> scans.keySet().forEach(subject -> damage.put(subject, why)));
      scans.forEach(
          (subject, scan) ->
              findings.put(
                  subject.mirror(),
                  damage.containsKey(subject)
                      ? new Finding(
                          subject,
                          verdict(subject, ofSource, Map.of(), List.of())
                              .as(Verdict.Outcome.DIFFERS, damage.get(subject)),
                          false,
                          null)
                      : judge(
                          subject,
                          scan,
                          ofSource,
                          new Comparison(
                              shape.schema(),
                              ofSource,
                              requireNonNull(ofSinks.get(subject)),
                              execution))));
      reads.requireUnchanged(shape);
      return findings;
    } catch (RuntimeException e) {
      for (Finding finding : findings.values()) {
        Optional.ofNullable(finding.patch())
            .ifPresent(patch -> finding.subject().link().send(patch.discard()));
      }
      throw e;
    } finally {
      scans.values().forEach(TableStore.Scan::close);
      execution.remove();
    }
  }

  /** A copy reads as this comparison does, so both would lack the same rows. */
  private Optional<String> miscount() {
    if (!slice.equals(Slice.WHOLE)
        || reads.locksWriters(shape)
        || !(snapshot instanceof ExactSnapshot exact)) {
      return Optional.empty();
    }
    long read = rowsRead.values().stream().mapToLong(Long::longValue).sum();
    long counted =
        Reads.givingWay(shape.table().toString(), () -> exact.count(shape, read)).orElse(read);
    return Optional.of(
            ("the source counts %,d rows, but gave %,d when it was read. Find what limits a query's"
                    + " rows, such as a proxy, and run `tailrace resync`")
                .formatted(counted, read))
        .filter(why -> counted != read);
  }

  private Supplier<Rows.Pass> inSlice(Supplier<Rows.Pass> passes) {
    return region.equals(Region.all()) ? passes : reads.filtered(Reads.within(region), passes);
  }

  private Rows sourceRows() {
    Shape rendered = shape.rendered(slice.region().columns());
    return new Rows() {
      @Override
      public int parts() {
        return plan.ranges().size();
      }

      @Override
      public void read(int part, Supplier<Pass> passes) {
        Range range = plan.ranges().get(part);
        if (snapshot instanceof ExactSnapshot exact && !reads.locksWriters(shape)) {
          rowsRead.put(
              part,
              reads.read(
                  rendered,
                  range.part(),
                  inlet -> exact.render(range, rendered, inlet),
                  inSlice(passes)));
        } else {
          reads.read(shape, range, inSlice(passes));
        }
      }
    };
  }

  private Rows sinkRows(TableStore.Scan scan, Consumer<String> damaged) {
    return new Rows() {
      @Override
      public int parts() {
        return scan.parts();
      }

      @Override
      public void read(int part, Supplier<Pass> passes) {
        try {
          reads.scan(scan, part, column -> true, inSlice(passes));
        } catch (Fault.Stale e) {
          damaged.accept(String.valueOf(e.getMessage()));
        }
      }
    };
  }

  private Verdict verdict(
      Subject subject,
      Tally ofSource,
      Map<Difference.Way, Long> counts,
      List<Difference> examples) {
    return new Verdict(
        shape.table().toString(),
        subject.mirror().sink(),
        counts.isEmpty() ? Verdict.Outcome.EQUAL : Verdict.Outcome.DIFFERS,
        snapshot.commit().position().toString(),
        ofSource.count(),
        counts,
        examples,
        (counts.isEmpty() || source.exactSnapshots().isPresent())
            ? null
            : "a query has no position, so rows that changed during the comparison differ too");
  }

  private Finding judge(
      Subject subject, TableStore.Scan scan, Tally ofSource, Comparison comparison) {
    Verdict verdict =
        verdict(subject, ofSource, comparison.counts(), comparison.examples(reads.pool::runAll));
    if (comparison.counts().isEmpty() || !subject.repair() || !comparison.isRepairable()) {
      return new Finding(subject, verdict, comparison.isRepairable(), null);
    }
    // What the log lacked, the source's own records of the table lack too.
    reads.prepare(snapshot, shape.table(), true);
    PatchWriter patch =
        new PatchWriter(
            new CopyTarget(subject.mirror(), subject.link().destination, null, true, null),
            plan,
            snapshot.commit(),
            reads);
    try {
      reads.pool.runAll(
          Stream.concat(
                  comparison
                      .sinkParts()
                      .<Runnable>mapToObj(
                          part -> () -> patch.remove(scan, part, comparison::rowsThatDiffer)),
                  comparison
                      .sourceParts()
                      .<Runnable>mapToObj(
                          part ->
                              () ->
                                  reads.read(
                                      shape,
                                      plan.ranges().get(part),
                                      reads.filtered(comparison::rowsThatDiffer, patch.adding()))))
              .toList());
    } catch (RuntimeException e) {
      subject.link().send(patch.discard());
      throw e;
    }
    if (region.equals(Region.all())) {
      scan.trust();
    }
    Stamp.Change change =
        Stamp.Change.of(
            "verify found " + verdict.differingKeys() + " keys that differ",
            "their rows were written again");
    return new Finding(
        subject,
        verdict,
        true,
        new CatchUpCommit(
            subject.position(),
            subject.stamp().shape(),
            change,
            patch.finish(null, History.Cause.REPAIR)));
  }
}
