package dev.tailrace.source.mysql;

/** {@code type: mariadb}. */
public final class MariaDbConnector extends MysqlConnector {
  @Override
  public String type() {
    return "mariadb";
  }
}
