package dev.tailrace.source.mysql;

import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.transform.Planner;

/** {@code type: mysql}. What the server is, it says itself. */
public class MysqlConnector implements Connector.OfSource<MysqlConfig> {
  @Override
  public String type() {
    return "mysql";
  }

  @Override
  public Class<MysqlConfig> configType() {
    return MysqlConfig.class;
  }

  @Override
  public Source create(MysqlConfig config, Planner planner, Context context) {
    return new MysqlSource(type(), config, planner, context);
  }

  @Override
  public boolean takesOver(MysqlConfig config) {
    return config.startFrom() != null;
  }
}
