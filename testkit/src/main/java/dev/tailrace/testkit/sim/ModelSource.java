package dev.tailrace.testkit.sim;

import static java.util.Objects.requireNonNull;
import static org.assertj.core.api.Assertions.assertThat;

import dev.tailrace.builder.Commit;
import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Part;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.RowWriter;
import dev.tailrace.builder.Signal;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.Values;
import dev.tailrace.pipeline.contract.ChangeStream;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.Survey;
import dev.tailrace.testkit.Tick;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.LongConsumer;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/** A source over the model database, which fails and stalls at random. */
final class ModelSource implements Source {
  private record Share(Shape shape, long tick, Part part, int parts) implements Range {}

  private record Slot(long confirmed, long now) implements Log {

    @Override
    public Optional<Position> oldest() {
      return Optional.of(new Tick(confirmed));
    }

    @Override
    public Optional<Hold> hold() {
      return Optional.of(new Hold("the model's slot", now - confirmed));
    }

    @Override
    public OptionalLong bytesAfter(Position position) {
      return OptionalLong.of(now - ((Tick) position).number());
    }
  }

  private final Database database;
  private final Chaos chaos;
  private final long logBudget;
  private final LongConsumer acknowledgements;
  int keepAlives;

  ModelSource(Database database, Chaos chaos, long logBudget, LongConsumer acknowledgements) {
    this.database = database;
    this.chaos = chaos;
    this.logBudget = logBudget;
    this.acknowledgements = acknowledgements;
  }

  @Override
  public void prepare() {
    chaos.maybeFail();
  }

  @Override
  public Position position(byte[] stored) {
    return Tick.of(stored);
  }

  @Override
  public void checkHistory(Collection<Position> stored) {
    assertThat(stored).allMatch(new Tick(database.now())::covers);
  }

  @Override
  public Survey discover() {
    chaos.maybeFail();
    Survey survey = Survey.empty();
    database.current().forEach((id, version) -> survey.shapes().put(id, version.shape()));
    return survey;
  }

  @Override
  public void logOnly(Survey survey) {}

  @Override
  public String defaultSchema() {
    return "public";
  }

  @Override
  public boolean selects(TableId table) {
    return true;
  }

  @Override
  public boolean reads(String name, TableId table) {
    return false;
  }

  @Override
  public Continuity continuity(Shape earlier, Shape later) {
    return Continuity.WHOLE;
  }

  @Override
  public ChangeStream watch(Inlet inlet, Consumer<Shape> reshaped) {
    Tick now = new Tick(database.now());
    return stream(
        now,
        database.current().values().stream()
            .map(
                table ->
                    new Follow(
                        table.shape(),
                        now,
                        new Past(new Tick(Long.MAX_VALUE), null, true, reshaped)))
            .toList(),
        inlet);
  }

  @Override
  public Optional<Shape> describe(TableId table) {
    return Optional.ofNullable(discover().shapes().get(table));
  }

  @Override
  public Position now() {
    return new Tick(database.now());
  }

  @Override
  public Optional<Log> log() {
    return database.confirmed < 0
        ? Optional.empty()
        : Optional.of(new Slot(database.confirmed, database.now()));
  }

  @Override
  public long logBudget() {
    return logBudget;
  }

  @Override
  public Optional<String> waitingFor() {
    return Optional.empty();
  }

  @Override
  public Snapshot snapshot(Set<TableId> tables) {
    chaos.maybeFail();
    long tick = database.mark();
    if (database.confirmed < 0) {
      database.confirmed = tick;
    }
    return new Snapshot() {
      @Override
      public Commit commit() {
        return new Commit(new Tick(tick), tick);
      }

      @Override
      public Plan plan(TableId table) {
        Shape shape = requireNonNull(database.at(tick).tables().get(table)).shape();
        int parts = 1 + chaos.random.nextInt(3);
        return new Plan(
            shape,
            IntStream.range(0, parts)
                .<Range>mapToObj(i -> new Share(shape, tick, new Part(i), parts))
                .toList(),
            0);
      }

      @Override
      public void close() {}
    };
  }

  @Override
  public void read(Range range, Inlet inlet) {
    Share share = (Share) range;
    Shape shape = share.shape();
    // As in Postgres, a table that was rewritten after the snapshot looks empty.
    if (!requireNonNull(database.current().get(shape.table())).shape().equals(shape)) {
      return;
    }
    List<List<@Nullable Object>> rows =
        requireNonNull(database.at(share.tick()).tables().get(shape.table())).rows();
    RowWriter writer = inlet.writer(shape.table(), share.part(), shape.schema());
    for (int i = share.part().index(); i < rows.size(); i += share.parts()) {
      chaos.maybeFail();
      Values.write(shape.schema(), rows.get(i), writer);
      writer.endRow();
    }
  }

  @Override
  public ChangeStream stream(Position from, List<Follow> tables, Inlet inlet) {
    chaos.maybeFail();
    // As in Postgres, asked to start behind the slot, it skips ahead in silence.
    return new ModelStream(Math.max(((Tick) from).number(), database.confirmed), tables, inlet);
  }

  @Override
  public List<String> remove() {
    database.confirmed = -1;
    return List.of("the model's slot");
  }

  @Override
  public void close() {}

  private final class ModelStream implements ChangeStream {
    private final Map<TableId, Follow> tables = new HashMap<>();
    private final Inlet inlet;
    private final Map<TableId, Shape> pastShapes = new HashMap<>();
    private long done;
    private int ordinal;

    ModelStream(long from, List<Follow> follows, Inlet inlet) {
      this.done = from;
      this.inlet = inlet;
      follows.forEach(follow -> tables.put(follow.shape().table(), follow));
    }

    /** Sends one change or one mark, so that anything can happen in the middle of a transaction. */
    @Override
    public boolean poll() {
      if (chaos.oneIn(5)) {
        chaos.maybeFail();
      }
      boolean behind = done < database.now();
      if (behind && ordinal < database.at(done + 1).changes().size()) {
        send(database.at(done + 1).changes().get(ordinal), new Commit(new Tick(done + 1), done));
        ordinal++;
        return true;
      }
      done += behind ? 1 : 0;
      ordinal = 0;
      inlet.endTransaction(new Tick(done));
      return behind;
    }

    private void send(Database.Logged logged, Commit commit) {
      Follow follow = tables.get(logged.table());
      if (follow == null || follow.from().covers(commit.position())) {
        return;
      }
      Shape shape = requireNonNull(database.at(done + 1).tables().get(logged.table())).shape();
      Past past = follow.past();
      if (past != null && !past.until().covers(commit.position())) {
        return;
      }
      if (past != null && !shape.equals(pastShapes.put(logged.table(), shape))) {
        inlet.retire(logged.table());
        past.reshaped().accept(shape);
      }
      RowWriter writer = inlet.writer(logged.table(), Part.STREAM, follow.shape().schema());
      if (logged.change().operation() == null) {
        inlet.signal(logged.table(), new Signal.Truncate(commit, ordinal), commit.position());
      } else if (chaos.oneIn(400)) {
        writer.writeLong(0);
        tables.remove(logged.table());
        throw new Rejection(
            logged.table(), commit.position(), new Fault.Unfit("a value does not fit"));
      } else if (past != null || shape.equals(follow.shape())) {
        logged.change().write(follow.shape().schema(), commit, ordinal, writer);
      }
    }

    @Override
    public void keepAlive() {
      keepAlives++;
    }

    @Override
    public void settle() {}

    @Override
    public void acknowledge(Position position) {
      long tick = ((Tick) position).number();
      acknowledgements.accept(tick);
      database.confirmed = Math.max(database.confirmed, tick);
    }

    @Override
    public void close() {}
  }

  @Override
  public Engine engine() {
    return new Engine("model", null);
  }
}
