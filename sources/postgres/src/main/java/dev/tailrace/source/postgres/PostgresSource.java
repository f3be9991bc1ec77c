package dev.tailrace.source.postgres;

import dev.tailrace.builder.Inlet;
import dev.tailrace.builder.Position;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.TableRules;
import dev.tailrace.pipeline.contract.ChangeStream;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Range;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Snapshot;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.contract.Survey;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;

/**
 * One Postgres database. The slot, the publication and the sessions are all named {@code
 * tailrace_<name>}.
 */
final class PostgresSource implements Source {
  private final Connections connections;
  private final Publication publication;
  private final Slot slot;
  private final Tables tables;
  private final SnapshotMaker snapshots;
  private final Witnesses witnesses;
  private final long logBudget;

  PostgresSource(PostgresConfig config, TableRules rules, Connector.Context context) {
    String name = "tailrace_" + context.pipeline().replace('-', '_');
    // One session for each range, one that holds the snapshot, and two for the catalog.
    this.connections = new Connections(config.url(), name, context.parallelism() + 3);
    this.publication =
        new Publication(
            Objects.requireNonNullElse(config.publication(), name), config.publication() == null);
    this.slot = new Slot(connections, name);
    this.tables = new Tables(config, rules, publication);
    this.snapshots =
        new SnapshotMaker(connections, tables, publication, slot, context.parallelism());
    this.witnesses = new Witnesses(connections, slot, publication, context.allocator());
    this.logBudget = config.logBudgetBytes();
  }

  @Override
  public void prepare() {
    List<String> problems =
        connections.with(connection -> Readiness.problems(connection, slot.name(), publication));
    if (!problems.isEmpty()) {
      throw new Fault.Fatal("The server is not ready.\n\n" + String.join("\n\n", problems));
    }
    // A second pipeline of this name must not touch the publication.
    if (!snapshots.isWaiting()) {
      slot.awaitFree();
    }
    witnesses.doubt();
  }

  @Override
  public Position position(byte[] stored) {
    return PostgresPosition.read(stored);
  }

  @Override
  public void checkHistory(Collection<Position> stored) {
    History.check(connections, stored);
    witnesses.check(stored);
  }

  @Override
  public Survey discover() {
    return connections.with(
        connection -> {
          Survey survey = tables.lookNow(connection, table -> true).survey();
          publication.keepOnly(connection, survey.shapes().keySet());
          return survey;
        });
  }

  @Override
  public Optional<Shape> describe(TableId table) {
    return Optional.ofNullable(
        connections
            .with(connection -> tables.lookNow(connection, table::equals))
            .survey()
            .shapes()
            .get(table));
  }

  @Override
  public Position now() {
    return connections.with(History::reachableEnd);
  }

  @Override
  public Optional<Log> log() {
    return slot.state().map(Slot.State::requireAsynchronous);
  }

  @Override
  public long logBudget() {
    return logBudget;
  }

  @Override
  public Optional<String> waitingFor() {
    return snapshots.waitingFor();
  }

  @Override
  public Snapshot snapshot(Set<TableId> wanted) {
    return snapshots.make(wanted);
  }

  @Override
  public void read(Range range, Inlet inlet) {
    PageRange pages = (PageRange) range;
    try (Connection connection = connections.borrow()) {
      try {
        pages.read(
            connection, inlet.writer(pages.shape().table(), pages.part(), pages.shape().schema()));
      } catch (SQLException | RuntimeException e) {
        connections.evict(connection);
        throw e;
      }
    } catch (SQLException e) {
      Fault fault = connections.fault(e);
      // Such as text with no equal in UTF-8: that is this table's fault alone.
      throw String.valueOf(e.getSQLState()).startsWith("22") && !"22023".equals(e.getSQLState())
          ? new Fault.Unfit(fault.getMessage() + " Correct the value, and run `tailrace resync`.")
          : new Fault.Transient(String.valueOf(fault.getMessage()), e);
    }
  }

  @Override
  public ChangeStream stream(Position from, List<Follow> follows, Inlet inlet) {
    return ReplicationStream.open(
        connections, slot, publication, (PostgresPosition) from, follows, inlet, transaction -> {});
  }

  @Override
  public List<String> remove() {
    List<String> removed = new ArrayList<>();
    if (slot.drop()) {
      removed.add("replication slot " + slot.name());
    }
    if (connections.with(publication::drop)) {
      removed.add("publication " + publication.name());
    }
    return removed;
  }

  @Override
  public void close() {
    snapshots.cancel();
    connections.close();
  }
}
