package dev.tailrace.sink.postgres;

import dev.tailrace.pgwire.Connections;
import dev.tailrace.pipeline.config.SchemaNames;
import dev.tailrace.pipeline.contract.Fault;
import java.sql.SQLException;
import java.util.Set;
import java.util.regex.Pattern;
import org.apache.commons.lang3.StringUtils;
import org.postgresql.util.PSQLException;
import org.postgresql.util.ServerErrorMessage;

/** What an error of the sink's server means. */
final class Errors {
  // Bad data, a broken constraint, dependent objects, rights and names, limits, and a trigger's
  // own.
  private static final Set<String> OF_TABLE =
      Set.of("0A", "22", "23", "2B", "42", "44", "54", "P0");
  // Where the server finds an index entry too long. Its messages may be in any language.
  private static final Pattern INDEX_ENTRY =
      Pattern.compile("_bt_check_third_page|index_form_tuple.*");

  private Errors() {}

  /** It is tried again whatever it is, while the other sinks go on. */
  static Fault ofServer(Connections connections, SQLException error) {
    String fix =
        "42501".equals(error.getSQLState())
            ? " The sink's role needs CREATE on its database, and must own the schema "
                + SchemaNames.OWN
                + "."
            : "";
    return new Fault.Transient(connections.fault(error).getMessage() + fix, error);
  }

  /**
   * For an error in the work on one table.
   *
   * @param applying whether that is a mirror's changes, as opposed to a copy or a changelog's rows
   */
  static Fault ofTable(Connections connections, SQLException error, boolean applying) {
    ServerErrorMessage details =
        error instanceof PSQLException server ? server.getServerErrorMessage() : null;
    if (details == null
        || !OF_TABLE.contains(String.valueOf(error.getSQLState()).substring(0, 2))) {
      return ofServer(connections, error);
    }
    if (applying
        && "23505".equals(error.getSQLState())
        && String.valueOf(details.getConstraint()).endsWith("_pkey")) {
      return new Fault.Stale("the log adds a row whose key the mirror already has");
    }
    if ("54000".equals(error.getSQLState())
        && INDEX_ENTRY.matcher(String.valueOf(details.getRoutine())).matches()) {
      return new Fault.Unfit(
          "a row's key is longer than Postgres can index, which is about 2,700 bytes after compression ("
              + details.getMessage()
              + "). Shorten it at the source and run `tailrace resync`, or put the table in the sink's `exclude`. If the index is one that you added, drop it, and run `tailrace resume`.");
    }
    return new Fault.Unfit(
        "the sink's server refuses it: "
            + details.getMessage()
            + (details.getDetail() == null
                ? ""
                : " (" + StringUtils.abbreviate(details.getDetail(), 300) + ")")
            + ". Mend that in the sink, and run `tailrace resume`.");
  }
}
