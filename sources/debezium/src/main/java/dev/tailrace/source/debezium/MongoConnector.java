package dev.tailrace.source.debezium;

import static java.util.Objects.requireNonNullElse;

import com.fasterxml.jackson.annotation.JsonCreator;
import com.mongodb.ConnectionString;
import com.mongodb.MongoException;
import dev.tailrace.pipeline.config.TablePattern;
import dev.tailrace.pipeline.config.TableSelection;
import dev.tailrace.pipeline.contract.Connector;
import dev.tailrace.pipeline.contract.Source;
import dev.tailrace.pipeline.transform.Planner;
import dev.tailrace.records.DeclaredType;
import java.util.List;
import java.util.Map;
import org.jspecify.annotations.Nullable;

/** {@code type: mongodb}. */
public final class MongoConnector implements Connector.OfSource<MongoConnector.Config> {
  /**
   * The source's section of the config.
   *
   * @param tables null for the collections of the URL's database, or for all if it names none
   * @param collections those with declared columns
   */
  public record Config(
      Url url,
      @Nullable List<TablePattern> tables,
      @Nullable List<TablePattern> exclude,
      @Nullable Map<TablePattern, Declared> collections) {
    public Config {
      var unused = TableSelection.of(tables, exclude);
    }

    String database() {
      return requireNonNullElse(url.parsed.getDatabase(), "").replaceFirst("^admin$", "");
    }

    TableSelection selection() {
      return TableSelection.of(tables, exclude).within(database());
    }
  }

  /** What to take of a collection's documents, beside {@code _id}. */
  public record Declared(Map<String, DeclaredType> columns) {}

  /** A connection string, whose password no error shows. */
  public static final class Url {
    final ConnectionString parsed;

    @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
    public Url(String text) {
      try {
        parsed = new ConnectionString(text.strip());
      } catch (IllegalArgumentException | MongoException mayQuoteIt) {
        throw new IllegalArgumentException(
            "this is not a MongoDB URL; write it like mongodb://user:password@host:27017/database, with any @, : or / in the password percent-escaped");
      }
    }

    @Override
    public String toString() {
      return String.join(",", parsed.getHosts());
    }
  }

  @Override
  public String type() {
    return "mongodb";
  }

  @Override
  public Class<Config> configType() {
    return Config.class;
  }

  @Override
  public Source create(Config config, Planner planner, Context context) {
    return new MongoSource(config, planner, context);
  }
}
