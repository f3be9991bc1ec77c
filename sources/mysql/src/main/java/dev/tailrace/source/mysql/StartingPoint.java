package dev.tailrace.source.mysql;

import com.github.shyiko.mysql.binlog.network.ServerException;
import dev.tailrace.builder.Commit;
import dev.tailrace.builder.TableId;
import dev.tailrace.pipeline.contract.Fault;
import java.util.Set;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** Finds the place in the log that {@code start_from} names. */
final class StartingPoint {
  private static final Pattern FILE = Pattern.compile("(.+\\.\\d{6,9}):(\\d{1,10})");
  private static final Pattern GTID =
      Pattern.compile("\\d+-\\d+-\\d+|[0-9a-fA-F-]{36}(:[\\w-]+)++");

  private StartingPoint() {}

  static boolean isValid(String typed) {
    String text = compact(typed);
    return FILE.matcher(text).matches()
        || Pattern.compile(",").splitAsStream(text).allMatch(GTID.asMatchPredicate());
  }

  private static String compact(String typed) {
    return typed.replaceAll("\\s", "");
  }

  /** The log has no names of columns, so the tables must be as they were there. */
  static BinlogPosition find(String typed, Set<TableId> tables, Sessions sessions, Binlog binlog) {
    BinlogPosition end = binlog.now();
    BinlogPosition start = find(typed, end, sessions, binlog);

    binlog.scan(
        start,
        end,
        new Transactions.Listener() {
          @Override
          public void statement(LoggedStatement statement, Commit commit) {
            for (TableId table : tables) {
              if (statement.on(table) == LoggedStatement.Effect.CHANGE) {
                throw new Fault.Fatal(
                    "source.start_from: a statement ("
                        + statement.verb()
                        + ") has changed "
                        + table
                        + " since then, so its earlier rows cannot be read. Let the other program read past "
                        + commit.position()
                        + ", and start from there.");
              }
            }
          }
        });
    return start;
  }

  private static BinlogPosition find(
      String typed, BinlogPosition end, Sessions sessions, Binlog binlog) {
    Matcher file = FILE.matcher(compact(typed));
    try {
      if (!file.matches()) {
        return binlog.dated(after(compact(typed), end, sessions));
      }
      BinlogPosition found =
          BinlogPosition.of(end.server(), file.group(1), Long.parseLong(file.group(2)), 0);
      if (!end.covers(found)) {
        throw new Fault.Usage("source.start_from is past the end of the log, " + end + ".");
      }
      // Debezium may have stopped inside a transaction, all of which is then sent.
      return binlog.lastBoundary(binlog.dated(found));
    } catch (Fault.Transient e) {
      if (e.getCause() instanceof ServerException) {
        throw new Fault.Fatal(
            "source.start_from: the log cannot be read from there. "
                + e.getMessage()
                + " Correct it; or leave it and 'copy: never' out, to send the tables again.",
            e);
      }
      throw e;
    }
  }

  /**
   * The start of the first transaction that the set lacks; or, if the server has none to send, its
   * end from before it was asked.
   */
  private static BinlogPosition after(String gtids, BinlogPosition end, Sessions sessions) {
    BinlogPosition file = end;
    try (BinlogConnection connection = BinlogConnection.after(sessions, gtids)) {
      while (true) {
        byte[] event = connection.take();
        int type = BinlogEvent.type(event);
        if (type == BinlogEvent.ROTATE) {
          file = BinlogPosition.of(end.server(), BinlogEvent.nextFile(event), 0, 0);
        } else if (BinlogEvent.startsTransaction(type)) {
          return file.at(BinlogEvent.next(event) - event.length);
        } else if (BinlogEvent.isHeartbeat(type) && file.at(BinlogEvent.next(event)).covers(end)) {
          return end;
        }
      }
    }
  }
}
