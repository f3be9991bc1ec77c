package dev.tailrace.daemon.config;

import com.fasterxml.jackson.annotation.JsonCreator;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** An address to serve on. A port alone is on loopback. */
public record Listen(InetSocketAddress address) {
  static final Listen FREE_PORT = parse("0");

  @JsonCreator(mode = JsonCreator.Mode.DELEGATING)
  static Listen parse(String text) {
    Matcher form =
        Pattern.compile("(?:(\\[[0-9a-fA-F:.]+]|[\\w.-]+):)?(\\d{1,5})").matcher(text.strip());
    if (!form.matches() || Integer.parseInt(form.group(2)) > 65_535) {
      throw new IllegalArgumentException(
          "'"
              + text
              + "' is not an address; write one like 127.0.0.1:9464, or 0.0.0.0:9464 for every network");
    }
    int port = Integer.parseInt(form.group(2));
    InetSocketAddress address =
        form.group(1) == null
            ? new InetSocketAddress(InetAddress.getLoopbackAddress(), port)
            : new InetSocketAddress(form.group(1), port);
    if (address.isUnresolved()) {
      throw new IllegalArgumentException(
          "no host is named '" + form.group(1) + "'; give an address of this machine");
    }
    return new Listen(address);
  }

  @Override
  public String toString() {
    return address.getHostString() + ":" + address.getPort();
  }
}
