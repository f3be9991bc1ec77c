package dev.tailrace.source.postgres;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import dev.tailrace.builder.ColumnSpec;
import dev.tailrace.builder.TableId;
import dev.tailrace.builder.TableSchema;
import dev.tailrace.pipeline.config.Nearest;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.config.TableRules;
import dev.tailrace.pipeline.contract.Json;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Survey;
import dev.tailrace.source.postgres.types.ColumnType;
import java.sql.Connection;
import java.sql.SQLException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.StringJoiner;
import java.util.TreeMap;
import java.util.UUID;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/** Turns the config's patterns and the catalog into shapes and refusals. */
final class Tables {
  private static final String DEFAULT_SCHEMA = "public";
  private static final List<TablePattern> EVERY_TABLE = List.of(new TablePattern("*.*"));

  /** A survey, and the catalog's account of each table in it. */
  record Look(Survey survey, Map<TableId, Relation> relations) {}

  private final PostgresConfig config;
  private final TableRules rules;
  private final Publication publication;

  Tables(PostgresConfig config, TableRules rules, Publication publication) {
    this.config = config;
    this.rules = rules;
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
    Survey survey =
        new Survey(new TreeMap<>(), new TreeMap<>(), new ArrayList<>(), new ArrayList<>());
    long[] oids =
        select(names, survey).stream()
            .filter(name -> filter.test(name.id()))
            .mapToLong(CatalogReader.Name::oid)
            .toArray();
    CatalogReader.Contents contents = CatalogReader.read(connection, oids, publication.name());
    Map<TableId, Relation> relations =
        contents.relations().stream().collect(Collectors.toMap(Relation::id, relation -> relation));
    Map<TableId, Set<String>> asText = asText(names.keySet(), relations, survey);
    relations.forEach(
        (id, relation) ->
            Refusals.of(relation, publication, contents.role())
                .ifPresentOrElse(
                    why -> survey.refused().put(id, why),
                    () ->
                        survey
                            .shapes()
                            .put(
                                id, shape(relation, contents, asText.getOrDefault(id, Set.of())))));
    return new Look(survey, relations);
  }

  private Collection<CatalogReader.Name> select(
      Map<TableId, CatalogReader.Name> names, Survey survey) {
    Set<TableId> excluded = new HashSet<>();
    for (TablePattern pattern :
        Objects.requireNonNullElse(config.exclude(), List.<TablePattern>of())) {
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

  /**
   * By table, the columns to carry as text. A column spelled just as typed hides those that differ
   * in case.
   */
  private Map<TableId, Set<String>> asText(
      Set<TableId> all, Map<TableId, Relation> relations, Survey survey) {
    Map<TableId, Set<String>> found = new HashMap<>();
    for (TableRules.AsText rule : rules.asText()) {
      Set<String> seen = new HashSet<>();
      boolean used = false;
      for (TableId id : rule.tables().select(all, DEFAULT_SCHEMA)) {
        List<String> columns =
            relations.containsKey(id)
                ? relations.get(id).attributes().stream().map(Relation.Attribute::name).toList()
                : List.of();
        seen.addAll(columns);
        used |=
            found
                .computeIfAbsent(id, key -> new HashSet<>())
                .addAll(
                    columns.contains(rule.column())
                        ? List.of(rule.column())
                        : columns.stream().filter(rule.column()::equalsIgnoreCase).toList());
      }
      if (!used && seen.stream().noneMatch(rule.column()::equalsIgnoreCase)) {
        survey
            .notices()
            .add(
                "tables."
                    + rule.tables()
                    + ": no mirrored table of that name has a column '"
                    + rule.column()
                    + "'."
                    + Nearest.hint(rule.column(), seen));
      }
    }
    return found;
  }

  private static Shape shape(
      Relation relation, CatalogReader.Contents contents, Set<String> asText) {
    List<ColumnSpec> columns = new ArrayList<>();
    List<Definition.Attribute> attributes = new ArrayList<>();
    StringJoiner marks =
        new StringJoiner("\n")
            .add(String.valueOf(relation.keyOid()))
            .add(relation.membership() == null ? "" : relation.membership().marks());
    for (Relation.Attribute column : relation.attributes()) {
      ColumnType type =
          ColumnType.of(
              column.type(), column.modifier(), oid -> requireNonNull(contents.types().get(oid)));
      type = asText.contains(column.name()) ? type.asText() : type;
      columns.add(new ColumnSpec(column.name(), type.type(), type.logical(), column.spelling()));
      attributes.add(
          new Definition.Attribute(
              column.number(),
              column.type(),
              column.modifier(),
              column.xmin(),
              type.codec(),
              type.delimiter()));
      marks.add(contents.typeMarks().get(column.type()));
    }
    // A plain table's storage is left out. TRUNCATE is logged, VACUUM FULL changes no value, and
    // any
    // rewrite that does also renews a column's xmin. A partition can be emptied or unlogged in
    // silence.
    if (relation.partitioned()) {
      relation
          .leaves()
          .forEach(leaf -> marks.add(leaf.oid() + " " + leaf.fileNode() + leaf.attachment()));
    }
    List<Integer> numbers = relation.attributes().stream().map(Relation.Attribute::number).toList();
    Definition definition =
        new Definition(
            Definition.VERSION,
            relation.oid(),
            relation.identity(),
            contents.rawText(),
            attributes,
            relation.leaves().stream().map(Relation.Leaf::oid).toList(),
            UUID.nameUUIDFromBytes(marks.toString().getBytes(UTF_8)).toString());
    return new Shape(
        relation.id(),
        new TableSchema(
            columns, relation.keyColumns().stream().map(numbers::indexOf).distinct().toList()),
        Json.write(definition));
  }
}
