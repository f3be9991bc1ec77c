package dev.tailrace.sink.postgres;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.Column;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Stamp;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.store.Sql;
import dev.tailrace.pipeline.store.Stash;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;

/** Carries out one table's share of a commit, inside the transaction. */
final class TableSteps {
  private final Connection connection;
  private final TableId id;
  private final TargetTypes types;
  private final Stash stash;
  private final boolean replica;
  private final Reshaping reshaping;

  TableSteps(Connection connection, TableId id, TargetTypes types, Stash stash, boolean replica) {
    this.connection = connection;
    this.id = id;
    this.types = types;
    this.stash = stash;
    this.replica = replica;
    this.reshaping = new Reshaping(connection, id, types);
  }

  void apply(TableCommit commit) throws SQLException {
    Stamp expected = commit.expected();
    if (expected == null) {
      reshaping.publish(Stages.of(commit.fragments()).orElseThrow());
      return;
    }
    Layout layout = Layout.read(connection, id);
    if (layout.reacts() && !replica) {
      throw new Fault.Unfit(
          "the sink's table has a trigger, a foreign key or a rule, which would act on the copied changes. Drop it; or, so that it is passed over, run this in the sink as a superuser and restart: GRANT SET ON PARAMETER session_replication_role TO "
              + Sql.name(connection.getMetaData().getUserName())
              + ";");
    }
    for (TableCommit.Step step : commit.steps()) {
      if (step instanceof TableCommit.Replace) {
        replace(expected.shape().schema(), Stages.of(step.fragments()).orElseThrow());
      } else if (step instanceof TableCommit.Append append) {
        layout = reshaping.widen(layout, append.schema());
        append(layout, append);
      } else if (step instanceof TableCommit.Evolve evolve) {
        layout = reshaping.evolve(evolve.evolution(), expected.mode(), stash.allocator());
      } else if (step instanceof TableCommit.Add) {
        insertAny(step);
      } else if (step instanceof TableCommit.Truncate) {
        truncate();
      } else {
        applyWindows(layout, commit.next().shape().schema(), step.fragments());
      }
    }
  }

  /**
   * In the table itself, so that its views, grants and indexes stay. Unlike TRUNCATE, DELETE keeps
   * the old rows readable meanwhile.
   */
  private void replace(TableSchema earlier, Stages.Stage stage) throws SQLException {
    connection.setNetworkTimeout(Runnable::run, 0);
    Sql.execute(connection, "delete from " + Sql.name(id));
    reshaping.change(earlier, stage.schema());
    insert(stage);
    // The statistics have samples of the old values, which a rule may now hide.
    Sql.execute(connection, "analyze " + Sql.name(id));
  }

  private void insert(Stages.Stage stage) throws SQLException {
    String columns = Layout.names(stage.schema().columns().stream());
    connection.setNetworkTimeout(Runnable::run, 0);
    Sql.execute(
        connection,
        "insert into "
            + Sql.name(id)
            + " ("
            + columns
            + ") select "
            + columns
            + " from "
            + Sql.name(stage.table())
            + "; drop table "
            + Sql.name(stage.table()));
  }

  private void insertAny(TableCommit.Step step) throws SQLException {
    Optional<Stages.Stage> stage = Stages.of(step.fragments());
    if (stage.isPresent()) {
      insert(stage.get());
    }
  }

  private void append(Layout layout, TableCommit.Append step) throws SQLException {
    insertAny(step);
    for (Iterator<Batch> batches = stash.read(step.fragments()); batches.hasNext(); ) {
      try (Batch batch = batches.next()) {
        Storable.check(batch);
        for (Column column : batch.columns()) {
          types.addLabels(column);
        }
        RowCopy.all(connection, layout, batch, IntStream.range(0, batch.rows()));
      }
    }
  }

  /** Postgres truncates no table that a foreign key refers to. */
  private void truncate() throws SQLException {
    boolean referred =
        Sql.one(
            connection,
            "select exists (select from pg_constraint where confrelid = to_regclass(?))",
            row -> row.getBoolean(1),
            Sql.name(id));
    Sql.execute(connection, (referred ? "delete from " : "truncate ") + Sql.name(id));
  }

  private void applyWindows(Layout layout, TableSchema schema, List<Fragment> fragments)
      throws SQLException {
    types.requireColumns(layout, schema);
    for (Iterator<Batch> windows = stash.read(fragments); windows.hasNext(); ) {
      try (Batch window = windows.next()) {
        Storable.check(window);
        new WindowWriter(connection, layout, window).write();
      }
    }
  }
}
