package dev.tailrace.source.debezium;

import dev.tailrace.pipeline.config.Plugins;
import java.io.IOException;
import java.io.InputStream;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Path;
import java.util.Collections;
import java.util.Enumeration;

/**
 * The user's jars, with Debezium's core and this package loaded again beside them, since the core
 * looks for a connector in its own loader alone.
 */
final class ConnectorLoader extends URLClassLoader {
  ConnectorLoader(Path plugins) {
    super(Plugins.jars(plugins), ConnectorLoader.class.getClassLoader());
  }

  @Override
  protected Class<?> loadClass(String name, boolean resolve) throws ClassNotFoundException {
    boolean ours =
        name.startsWith(ConnectorLoader.class.getPackageName() + ".")
            && !name.startsWith(DebeziumConnector.class.getName());
    if (!ours && !name.startsWith("io.debezium.")) {
      return super.loadClass(name, resolve);
    }
    synchronized (getClassLoadingLock(name)) {
      Class<?> known = findLoadedClass(name);
      return known != null ? known : findClass(name);
    }
  }

  /** A connector's archive has the core that it was built with, so that comes first. */
  @Override
  protected Class<?> findClass(String name) throws ClassNotFoundException {
    String file = name.replace('.', '/') + ".class";
    if (findResource(file) != null) {
      return super.findClass(name);
    }
    try (InputStream in = getParent().getResourceAsStream(file)) {
      if (in == null) {
        throw new ClassNotFoundException(name);
      }
      byte[] bytes = in.readAllBytes();
      return defineClass(name, bytes, 0, bytes.length);
    } catch (IOException e) {
      throw new ClassNotFoundException(name, e);
    }
  }

  /**
   * MongoDB's connector offers services that the core would take for another connector's, which
   * then copies no rows.
   */
  @Override
  public Enumeration<URL> getResources(String name) throws IOException {
    return Collections.enumeration(
        Collections.list(super.getResources(name)).stream()
            .filter(url -> !url.toString().contains("/debezium-connector-mongodb-"))
            .toList());
  }
}
