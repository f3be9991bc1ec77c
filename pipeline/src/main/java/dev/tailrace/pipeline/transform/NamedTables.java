package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.contract.CatalogScan;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import java.util.Collection;
import java.util.List;
import java.util.Map;
import java.util.SortedSet;
import java.util.function.Function;
import org.jspecify.annotations.Nullable;

/**
 * The config's choice of tables and its rules, for a source that knows tables and columns by name
 * alone.
 */
public final class NamedTables {
  private final TableSelection selection;
  private final String defaultSchema;
  private final Planner planner;

  public NamedTables(TableSelection selection, String defaultSchema, Planner planner) {
    this.selection = selection;
    this.defaultSchema = defaultSchema;
    this.planner = planner;
  }

  public String defaultSchema() {
    return defaultSchema;
  }

  public boolean selects(TableId table) {
    return selection.selects(table, defaultSchema);
  }

  public boolean names(TableId table) {
    return selection.names(table, defaultSchema);
  }

  /** Whether a table that a tool has made for itself is wanted all the same. */
  public boolean insistsOn(TableId table) {
    return names(table) || planner.precedents.has(table);
  }

  /** See {@link TableSelection#scan}. */
  public SortedSet<TableId> select(Collection<TableId> all, CatalogScan scan) {
    return selection.scan(all, defaultSchema, scan);
  }

  /** Puts a table into a catalog scan, as held, unsupported or with its shape. */
  public void add(
      CatalogScan scan, TableId table, List<String> columns, Function<TablePlan, Shape> shape) {
    add(scan, table, columns, Map.of(), null, shape);
  }

  /**
   * The same for one that has generated columns, which are given by name, or a {@link
   * SourceTable#query}.
   */
  public void add(
      CatalogScan scan,
      TableId table,
      List<String> columns,
      Map<String, SourceTable.Generation> generated,
      @Nullable String query,
      Function<TablePlan, Shape> shape) {
    TablePlan plan = planner.plan(table(table, columns, generated).ofQuery(query), defaultSchema);
    String hold = plan.hold();
    try {
      if (hold != null) {
        scan.held().put(table, hold);
      } else {
        scan.shapes().put(table, shape.apply(plan));
      }
    } catch (Fault.Unfit e) {
      scan.unsupported().put(table, String.valueOf(e.getMessage()));
    }
  }

  /** Puts a table into a catalog scan as refused, unless it is held. */
  public void refuse(CatalogScan scan, TableId table, List<String> columns, String why) {
    String hold =
        columns.isEmpty()
            ? null
            : planner.plan(table(table, columns, Map.of()), defaultSchema).hold();
    if (hold != null) {
      scan.held().put(table, hold);
    } else {
      scan.refused()
          .put(table, new CatalogScan.Refused(why, CatalogScan.Logging.UNSOUND, any -> false));
    }
  }

  private SourceTable table(
      TableId table, List<String> columns, Map<String, SourceTable.Generation> generated) {
    return new SourceTable(
        table,
        table.toString(),
        names(table),
        columns.stream()
            .map(name -> new SourceTable.Column(name, 0, generated.get(name)))
            .toList());
  }

  /** Whether the rules keep anything back, and so need to be told of {@link Move}s. */
  public boolean guards() {
    return planner.guards();
  }

  /** See {@link Planner#basis}. */
  public long basis() {
    return planner.basis();
  }

  /** See {@link Planner#follow}. */
  public void follow(List<Move> moves, String cause) {
    planner.follow(moves, cause, defaultSchema);
  }

  /** See {@link Planner#missed}. */
  public void missed(String cause) {
    planner.missed(cause);
  }

  /** See {@link Lineage#logPosition}. */
  public @Nullable String logPosition() {
    return planner.logPosition();
  }

  /** See {@link Planner#logPosition(String, boolean)}. */
  public void logPosition(String position, boolean due) {
    planner.logPosition(position, due);
  }

  /** For the columns that a table had at an earlier point of the log. */
  public TablePlan logged(TableId table, List<String> columns) {
    return planner.planLogged(table(table, columns, Map.of()), List.of(), defaultSchema);
  }
}
