package dev.tailrace.source.postgres;

import static java.util.Objects.requireNonNull;
import static java.util.stream.Collectors.toSet;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Survey;
import dev.tailrace.pipeline.store.Sql;
import dev.tailrace.pipeline.transform.Planner;
import dev.tailrace.pipeline.transform.SourceTable;
import dev.tailrace.pipeline.transform.TablePlan;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.Collection;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** Turns the config's patterns and the catalog into shapes and refusals. */
final class Tables {
  static final String DEFAULT_SCHEMA = "public";
  private static final List<TablePattern> EVERY_TABLE = List.of(new TablePattern("*.*"));

  /** A survey, and the catalog's account of each table in it. */
  record Look(Survey survey, Map<TableId, Relation> relations) {}

  private final PostgresConfig config;
  private final Planner planner;
  private final Publication publication;

  Tables(PostgresConfig config, Planner planner, Publication publication) {
    this.config = config;
    this.planner = planner;
    this.publication = publication;
  }

  /** Looks at those of the selected tables that pass the filter, in a transaction of its own. */
  Look lookNow(Connection connection, Predicate<TableId> filter) throws SQLException {
    connection.setAutoCommit(false);
    Sql.execute(connection, "set transaction isolation level repeatable read");
    Look look = look(connection, filter);
    connection.setAutoCommit(true);
    return look;
  }

  /** The same, under the caller's snapshot. */
  Look look(Connection connection, Predicate<TableId> filter) throws SQLException {
    Map<TableId, CatalogReader.Name> names =
        CatalogReader.names(connection).stream()
            .collect(Collectors.toMap(CatalogReader.Name::id, name -> name));
    Survey survey = Survey.empty();
    long[] oids =
        select(names, survey).stream()
            .filter(name -> filter.test(name.id()))
            .mapToLong(CatalogReader.Name::oid)
            .toArray();
    CatalogReader.Contents contents = CatalogReader.read(connection, oids, publication.name());
    Map<TableId, Relation> relations =
        contents.relations().stream().collect(Collectors.toMap(Relation::id, relation -> relation));
    String database = CatalogReader.database(connection);
    Set<TableId> named =
        Stream.ofNullable(config.tables())
            .flatMap(List::stream)
            .filter(TablePattern::isName)
            .flatMap(name -> name.select(names.keySet(), DEFAULT_SCHEMA).stream())
            .collect(toSet());
    for (Relation relation : new TreeMap<>(relations).values()) {
      TableId id = relation.id();
      TablePlan plan =
          planner.plan(
              new SourceTable(
                  id,
                  database + relation.oid(),
                  named.contains(id),
                  relation.attributes().stream().map(Relation.Attribute::name).toList(),
                  relation.attributes().stream().map(Relation.Attribute::number).toList(),
                  relation.leaves().stream()
                      .filter(leaf -> leaf.oid() != relation.oid())
                      .map(leaf -> database + leaf.oid())
                      .toList()),
              DEFAULT_SCHEMA);
      Optional<String> refusal = Refusals.of(relation, publication, contents.role());
      try {
        if (plan.held()) {
          survey.held().add(id);
        } else if (refusal.isPresent()) {
          survey.refused().put(id, refusal.get());
        } else {
          survey.shapes().put(id, Shapes.of(relation, contents, plan));
        }
      } catch (Fault.Unfit e) {
        survey.unfit().put(id, String.valueOf(e.getMessage()));
      }
    }
    return new Look(survey, relations);
  }

  boolean selects(TableId table) {
    return !config.selection().select(List.of(table), DEFAULT_SCHEMA).isEmpty();
  }

  /**
   * The shape in which the log has a table, or none if those changes are not the table's, or may
   * not be shown.
   *
   * @param presentOnly whether to decline a table that cannot be mirrored now
   */
  Optional<Shape> logged(
      Connection connection, TableId table, RelationMessage logged, boolean presentOnly)
      throws SQLException {
    // This also brings the planner up to date with the names that the columns have now.
    Look look = lookNow(connection, table::equals);
    Relation now =
        Optional.ofNullable(look.relations().get(table))
            .filter(relation -> (int) relation.oid() == logged.oid())
            .orElse(null);
    if ((now == null && !logged.id().equals(table))
        || (presentOnly && !look.survey().shapes().containsKey(table))) {
      return Optional.empty();
    }
    TablePlan plan =
        planner.planLogged(
            table,
            CatalogReader.database(connection) + Integer.toUnsignedLong(logged.oid()),
            logged.names(),
            DEFAULT_SCHEMA);
    return plan.held() ? Optional.empty() : Optional.of(Shapes.of(logged, now, connection, plan));
  }

  private Collection<CatalogReader.Name> select(
      Map<TableId, CatalogReader.Name> names, Survey survey) {
    Set<TableId> excluded = new HashSet<>();
    for (TablePattern pattern : config.selection().exclude()) {
      List<TableId> matches = pattern.select(names.keySet(), DEFAULT_SCHEMA);
      excluded.addAll(matches);
      if (matches.isEmpty() && pattern.isName()) {
        // A misspelt name would let out the table that was meant. Once the pipeline has run, it may
        // have been dropped.
        String message =
            "source.exclude: "
                + pattern.noMatch(names.keySet())
                + " For a table that is yet to come, use a pattern.";
        survey.missing().add(new Survey.Missing(EVERY_TABLE.get(0), message));
        survey.notices().add(message);
      }
    }
    Set<CatalogReader.Name> selected = new LinkedHashSet<>();
    for (TablePattern pattern : Objects.requireNonNullElse(config.tables(), EVERY_TABLE)) {
      List<TableId> matches = pattern.select(names.keySet(), DEFAULT_SCHEMA);
      if (matches.isEmpty() && pattern.isName()) {
        survey
            .missing()
            .add(new Survey.Missing(pattern, "source.tables: " + pattern.noMatch(names.keySet())));
      } else if (matches.isEmpty()) {
        survey.notices().add("No table matches '" + pattern + "' yet.");
      }
      for (TableId id : matches) {
        CatalogReader.Name name = requireNonNull(names.get(id));
        Optional<String> unlogged = Refusals.unloggedKind(name.kind(), name.unlogged());
        if (excluded.contains(id) || (name.partition() && !pattern.isName())) {
          continue;
        }
        if (unlogged.isEmpty() || pattern.isName()) {
          selected.add(name);
        } else {
          survey
              .notices()
              .add(
                  "Skipping "
                      + id
                      + ": it is "
                      + unlogged.get()
                      + ", and Postgres logs no changes for one.");
        }
      }
    }
    return selected;
  }
}
