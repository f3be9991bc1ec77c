package dev.tailrace.pipeline.transform;

import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.contract.Fault;
import dev.tailrace.pipeline.contract.Shape;
import dev.tailrace.pipeline.contract.Survey;
import java.util.Collection;
import java.util.List;
import java.util.SortedSet;
import java.util.function.Function;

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

  /** See {@link TableSelection#survey}. */
  public SortedSet<TableId> select(Collection<TableId> all, Survey survey) {
    return selection.survey(all, defaultSchema, survey);
  }

  /** Puts a table into a survey, as held, unfit or with its shape. */
  public void add(
      Survey survey, TableId table, List<String> columns, Function<TablePlan, Shape> shape) {
    TablePlan plan = plan(table, columns);
    try {
      if (plan.held()) {
        survey.held().add(table);
      } else if (plan.vanished().isPresent()) {
        survey
            .unfit()
            .put(
                table,
                "its hidden column \""
                    + plan.vanished().orElseThrow()
                    + "\" is gone, and may have taken another's name. Move its rule there, or remove it; and restart.");
      } else {
        survey.shapes().put(table, shape.apply(plan));
      }
    } catch (Fault.Unfit e) {
      survey.unfit().put(table, String.valueOf(e.getMessage()));
    }
  }

  /** Puts a table into a survey as refused, unless it is held. */
  public void refuse(Survey survey, TableId table, List<String> columns, String why) {
    if (!columns.isEmpty() && plan(table, columns).held()) {
      survey.held().add(table);
    } else {
      survey.refused().put(table, new Survey.Refused(why, Survey.Logging.UNSOUND, any -> false));
    }
  }

  private TablePlan plan(TableId table, List<String> columns) {
    return planner.plan(
        new SourceTable(table, table.toString(), names(table), columns, List.of(), List.of()),
        defaultSchema);
  }

  /** For the columns that a table had at an earlier point of the log. */
  public TablePlan logged(TableId table, List<String> columns) {
    return planner.planLogged(table, table.toString(), columns, defaultSchema);
  }
}
