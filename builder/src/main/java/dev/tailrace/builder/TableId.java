package dev.tailrace.builder;

import java.io.Serializable;

/** A table's name at its source. Both parts are data, never SQL. */
public record TableId(String schema, String name) implements Comparable<TableId>, Serializable {

  @Override
  public int compareTo(TableId other) {
    int bySchema = schema.compareTo(other.schema);
    return bySchema != 0 ? bySchema : name.compareTo(other.name);
  }

  /** The name as a user would type it, with quotes only where it needs them. */
  @Override
  public String toString() {
    return typed(schema) + "." + typed(name);
  }

  private static String typed(String part) {
    return isPlain(part) ? part : '"' + part.replace("\"", "\"\"") + '"';
  }

  /** A loop and no pattern, since each status prints every table's name. */
  private static boolean isPlain(String part) {
    for (int at = 0; at < part.length(); at = part.offsetByCodePoints(at, 1)) {
      int letter = part.codePointAt(at);
      if (letter != '_'
          && letter != '$'
          && !Character.isLetterOrDigit(letter)
          && Character.getType(letter) != Character.LETTER_NUMBER
          && Character.getType(letter) != Character.OTHER_NUMBER) {
        return false;
      }
    }
    return !part.isEmpty();
  }
}
