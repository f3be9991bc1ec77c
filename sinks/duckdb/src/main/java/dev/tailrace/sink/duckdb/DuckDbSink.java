package dev.tailrace.sink.duckdb;

import dev.tailrace.builder.Batch;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.duckdb.DuckTypes;
import dev.tailrace.pipeline.config.SchemaNames;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Fragment;
import dev.tailrace.pipeline.contract.Mode;
import dev.tailrace.pipeline.contract.Outcome;
import dev.tailrace.pipeline.contract.Region;
import dev.tailrace.pipeline.contract.TableCommit;
import dev.tailrace.pipeline.contract.TableStore;
import dev.tailrace.pipeline.contract.TableWriter;
import dev.tailrace.pipeline.contract.TransactionalSink;
import dev.tailrace.pipeline.store.Naming;
import dev.tailrace.pipeline.store.Refusal;
import dev.tailrace.pipeline.store.SharedCommit;
import dev.tailrace.pipeline.store.Sql;
import dev.tailrace.pipeline.store.Stash;
import java.nio.file.Path;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * Stashes batches, and feeds them to DuckDB through Arrow at the commit, so that the file is free
 * in between.
 */
final class DuckDbSink implements TableStore, TransactionalSink {
  private final TableNames names;
  private final Connector.Context context;
  private final DuckFile file;
  private final Stash stash;
  // Null after a commit, until it is needed again.
  private volatile @Nullable Records records;

  DuckDbSink(Path path, SchemaNames names, Connector.Feed feed, Connector.Context context) {
    this.names = new TableNames(names);
    this.context = context;
    this.file = new DuckFile(path, context);
    this.stash = new Stash(feed, context);
  }

  @Override
  public Optional<String> open() {
    records = null;
    return Optional.ofNullable(records().progress());
  }

  private Records records() {
    Records known = records;
    if (known == null) {
      known =
          file.exists()
              ? file.read(connection -> Records.read(connection, context.pipeline()))
              : Records.none(context.pipeline());
      records = known;
    }
    return known;
  }

  @Override
  public Optional<Stored> stored(TableId table) {
    return records()
        .stamp(table, names.find(table, records()))
        .map(stamp -> new Stored(stamp, null));
  }

  @Override
  public TableWriter writer(TableId table, TableSchema schema) {
    return stash.writer();
  }

  @Override
  public TableWriter copyWriter(TableId table, TableSchema schema, String copy) {
    DuckTypes.check(schema);
    return stash.writer();
  }

  @Override
  public Scan scan(TableId table, Region region) {
    return new DuckScan(file, table, names, region, false, context);
  }

  @Override
  public Scan scanAll(TableId table) {
    return new DuckScan(file, table, names, Region.all(), true, context);
  }

  @Override
  public List<String> replacedNames(TableId table, TableSchema schema) {
    TableId target = names.of(table, records());
    return Naming.describe(
        names.isReplaced(table, records()) ? target.toString() : null,
        schema,
        stored(table).isEmpty()
            ? DuckTypes.NAMING.columns(schema, Set.of())
            : file.read(
                connection ->
                    new DuckTable(connection, target, true, context.allocator()).named(schema)));
  }

  @Override
  public Optional<String> target(TableId table) {
    TableId target = names.of(table, records());
    var unused = records().claim(table, target);
    return Optional.of(DuckTypes.fold(target.toString()));
  }

  @Override
  public boolean tryWriting(TableId table) {
    file.tryWriting();
    return true;
  }

  @Override
  public void keep(List<Fragment> copy) {
    stash.keep(copy);
  }

  @Override
  public void resume(TableId table, List<Fragment> copy) {
    stash.resume(copy);
  }

  @Override
  public Staged without(
      TableId table, TableSchema schema, List<Fragment> copy, Iterator<Batch> removals) {
    return stash.without(copy, removals);
  }

  @Override
  public List<Outcome> commit(List<TableCommit> commits) {
    records = null;
    commits.forEach(commit -> file.expect(Stash.largest(commit.fragments())));
    try {
      return file.write(connection -> SharedCommit.run(commits, () -> new Transaction(connection)));
    } finally {
      commits.forEach(commit -> stash.delete(commit.fragments()));
    }
  }

  private final class Transaction implements SharedCommit.Transaction {
    private final Connection connection;
    private final Records owners;

    Transaction(Connection connection) {
      this.connection = connection;
      try {
        owners = Records.read(connection, context.pipeline());
        Sql.execute(connection, "begin");
        Records.create(connection);
      } catch (SQLException e) {
        rollback();
        throw file.fault(e);
      }
    }

    @Override
    public void apply(TableCommit commit) {
      TableId target = names.of(commit.table(), owners);
      commit.requireExpected(owners.claim(commit.table(), target).orElse(null));
      DuckTable table =
          new DuckTable(connection, target, commit.expected() != null, context.allocator());
      TableSchema schema = commit.next().shape().schema();
      boolean created = commit.expected() == null;
      try {
        for (TableCommit.Step step : commit.steps()) {
          Iterator<Batch> batches = stash.read(step.fragments());
          if (step instanceof TableCommit.Replace) {
            created |= table.empty(schema);
            table.insert(schema, batches);
          } else if (step instanceof TableCommit.Append append) {
            table.widen(append.schema());
            table.insert(append.schema(), batches);
          } else if (step instanceof TableCommit.Evolve evolve) {
            table.evolve(evolve.evolution(), commit.next().mode());
          } else if (step instanceof TableCommit.Add) {
            table.insert(schema, batches);
          } else if (step instanceof TableCommit.Truncate) {
            table.requireColumns(schema);
            table.clear();
          } else {
            table.requireColumns(schema);
            WindowWriter.apply(connection, table, batches, context.allocator());
          }
        }
        owners.write(connection, target, commit.next(), created);
      } catch (SQLException e) {
        throw fault(e);
      }
    }

    @Override
    public void commit() {
      try {
        Sql.execute(connection, "commit");
      } catch (SQLException e) {
        throw fault(e);
      }
    }

    private Fault fault(SQLException error) {
      if (!DuckFile.isRefusal(error)) {
        return file.fault(error);
      }
      String message = DuckFile.message(error);
      return new Fault.Unfit(
          "DuckDB refuses it: "
              + (message.matches("(Binder|Catalog|Dependency|Parser) Error.*")
                  ? message
                  : Refusal.withoutValues(message))
              + ". Fix that in the sink's table or its indexes, or carry the column `as: text`; then run `tailrace resume`.");
    }

    @Override
    public void rollback() {
      try {
        Sql.execute(connection, "rollback");
      } catch (SQLException notOpen) {
        // Then there is nothing to undo.
      }
    }
  }

  @Override
  public void discard(List<Fragment> fragments) {
    stash.delete(fragments);
  }

  @Override
  public void store(String progress) {
    file.write(
        connection -> {
          Sql.execute(connection, "begin");
          Records.create(connection);
          Records.writeProgress(connection, context.pipeline(), progress);
          Sql.execute(connection, "commit");
          return progress;
        });
  }

  @Override
  public Optional<String> olderRows(TableId table, String until) {
    TableId target = names.find(table, records());
    boolean changelog = records().stamp(table, target).orElseThrow().mode() == Mode.CHANGELOG;
    return file.read(
        connection -> {
          if (changelog
              && Sql.one(
                  connection,
                  "select exists (from " + DuckFile.name(target) + " where _position < ?)",
                  row -> row.getBoolean(1),
                  until)) {
            return Optional.of(
                "in the rows of "
                    + target
                    + " with _position < '"
                    + until
                    + "'. Delete them to be rid of it.");
          }
          return Sql.one(
                  connection,
                  "select free_blocks > 0 from " + DuckFile.catalog("pragma_database_size()"),
                  row -> row.getBoolean(1))
              ? Optional.of(
                  "in unused blocks of the file. To be rid of it, stop the pipeline, and put a new file made by COPY FROM DATABASE in its place.")
              : Optional.empty();
        });
  }

  @Override
  public void close() {
    file.close();
  }
}
