package dev.tailrace.pipeline.runtime.copy;

import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.Commit;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.RemoteStore;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.runtime.delivery.Destination;
import dev.tailrace.pipeline.state.Mirror;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.apache.commons.lang3.SerializationUtils;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Has other processes read and write the ranges of one table's copy. Only what the first success of
 * each range reports is committed, so a range may be run any number of times.
 */
public final class RemoteCopy {
  /** The engine that runs those processes. */
  @FunctionalInterface
  public interface Executors {
    /**
     * Has {@link #write} called for each range of a job. Closing the stream ends the job.
     *
     * @return one result for each range, as they come
     */
    Stream<byte[]> run(byte[] job, int ranges);
  }

  private record Place(String copy, Serializable site) implements Serializable {}

  private record Job(
      Shape shape, List<Range> ranges, String position, long timeMicros, Map<String, Place> sinks)
      implements Serializable {}

  /**
   * @param refusal what another try would not fix
   */
  private record Result(int range, Map<String, CopyRecord.Share> shares, @Nullable Fault refusal)
      implements Serializable {}

  private static final Logger LOG = LoggerFactory.getLogger(RemoteCopy.class);

  private RemoteCopy() {}

  public static boolean suits(Destination sink) {
    return sink.store().isPresent() && sink.sink() instanceof RemoteStore;
  }

  /** Whether the table is worth a job, and all its sinks can take one. */
  static boolean suits(int ranges, List<CopyTarget> targets) {
    if (ranges < 2) {
      return false;
    }
    Optional<CopyTarget> other =
        targets.stream()
            .filter(
                target ->
                    !suits(target.destination())
                        || target.destination().merges(target.mirror().table()))
            .findFirst();
    other.ifPresent(
        target ->
            LOG.warn(
                "{}: only this process can write that sink, so the table is copied here.",
                target.mirror()));
    return other.isEmpty();
  }

  private static RemoteStore store(CopyTarget target) {
    return (RemoteStore) target.destination().sink();
  }

  /** Returns once every range is finished, or nobody wants the copy. */
  static void run(
      Executors executors,
      Shape shape,
      Map<Integer, Range> ranges,
      Commit snapshot,
      List<CopyTarget> targets,
      BiConsumer<Integer, Map<CopyTarget, CopyRecord.Share>> finished) {
    List<Integer> numbers = List.copyOf(ranges.keySet());
    Map<String, Place> places = new HashMap<>();
    live(targets)
        .forEach(
            target ->
                places.put(
                    target.mirror().sink(),
                    new Place(target.name(), store(target).site(shape.table(), target.schema()))));
    LOG.info("{}: executors copy {} ranges", shape.table(), ranges.size());
    Job job =
        new Job(
            shape,
            List.copyOf(ranges.values()),
            Json.text(snapshot.position()),
            snapshot.timeMicros(),
            places);
    try (Stream<byte[]> results = executors.run(SerializationUtils.serialize(job), ranges.size())) {
      for (Iterator<byte[]> next = results.iterator();
          !live(targets).isEmpty() && next.hasNext(); ) {
        Result result = SerializationUtils.deserialize(next.next());
        if (result.refusal() != null) {
          throw result.refusal();
        }
        Map<CopyTarget, CopyRecord.Share> shares = new LinkedHashMap<>();
        live(targets)
            .forEach(
                target ->
                    shares.put(
                        target,
                        accept(
                            target, requireNonNull(result.shares().get(target.mirror().sink())))));
        finished.accept(numbers.get(result.range()), shares);
      }
    }
  }

  private static List<CopyTarget> live(List<CopyTarget> targets) {
    return targets.stream().filter(target -> !target.cancelled()).toList();
  }

  private static CopyRecord.Share accept(CopyTarget target, CopyRecord.Share share) {
    store(target).keep(share.fragments());
    try {
      store(target).resume(target.mirror().table(), share.fragments());
    } catch (Fault.Stale e) {
      throw new Fault.Fatal(
          "An executor has written files for "
              + target.mirror()
              + " that are not here. The warehouse must be in S3, or on a disk that all machines have at the same path.",
          e);
    }
    target.count(share.rows());
    return share;
  }

  /** The executor's side. It throws if the range should be tried again. */
  public static byte[] write(byte[] encoded, int index, Reads reads, List<Destination> sinks) {
    Job job = SerializationUtils.deserialize(encoded);
    Range range = job.ranges().get(index);
    Map<String, CopyRecord.Share> shares = new HashMap<>();
    Fault refusal = null;
    try {
      List<CopyTarget> targets = new ArrayList<>();
      for (Destination sink : sinks) {
        Place place = job.sinks().get(sink.name());
        if (place != null) {
          CopyTarget target =
              new CopyTarget(
                  new Mirror(sink.name(), job.shape().table()), sink, null, true, place.copy());
          store(target).settle(job.shape().table(), place.site());
          target.begin(
              new Snapshot.Plan(job.shape(), List.of(range), 0),
              new Commit(Json.position(job.position(), reads.source::position), job.timeMicros()),
              reads);
          targets.add(target);
        }
      }
      reads.read(
          job.shape(),
          range,
          () ->
              new RangeWriters(
                      targets,
                      (target, error) -> {
                        throw error;
                      },
                      written ->
                          written.forEach(
                              (target, share) -> shares.put(target.mirror().sink(), share)))
                  .of(job.shape(), reads));
    } catch (Fault.Unfit | Fault.Stale e) {
      refusal = e;
    } catch (Fault.Fatal | Fault.Usage e) {
      refusal = new Fault.Fatal("On an executor: " + e.getMessage());
    }
    return SerializationUtils.serialize(new Result(index, shares, refusal));
  }
}
