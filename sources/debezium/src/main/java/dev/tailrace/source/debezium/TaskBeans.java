package dev.tailrace.source.debezium;

import io.debezium.bean.spi.BeanRegistry;
import io.debezium.bean.spi.BeanRegistryAware;
import io.debezium.processors.spi.PostProcessor;
import java.util.Map;
import org.apache.kafka.connect.data.Struct;

/**
 * Hands a run its connector's tables. A post-processor is the one kind of plug-in that is shown
 * them, and this one changes nothing. Debezium makes it by name.
 */
public final class TaskBeans implements PostProcessor, BeanRegistryAware {
  private String id = "";

  @Override
  public void configure(Map<String, ?> properties) {
    id = String.valueOf(properties.get(Task.ID));
  }

  @Override
  public void injectBeanRegistry(BeanRegistry beans) {
    Task.running(id).beans = beans;
  }

  @Override
  public void apply(Object key, Struct value) {}

  @Override
  public void close() {}
}
