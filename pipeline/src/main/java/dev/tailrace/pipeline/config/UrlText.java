package dev.tailrace.pipeline.config;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.net.URLDecoder;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The parts of a URL as people paste it. */
public final class UrlText {
  // An @ after the host may end a password that has a slash in it, and then that was no host.
  private static final Pattern SERVER =
      Pattern.compile(
          "[\\w:+]+://(?:[^/?;@]*@)?((?:\\[[0-9a-fA-F:.]+]|[\\w.-]+)(?::\\d{1,5})?)(?:[/?;,\\\\][^@]*)?");

  private static final Pattern LONE_PERCENT = Pattern.compile("%(?![0-9a-fA-F]{2})");

  private UrlText() {}

  /** A password may be escaped, or be as an environment variable gave it. */
  public static String unescape(String text) {
    return LONE_PERCENT.matcher(text).find()
        ? text
        : URLDecoder.decode(text.replace("+", "%2B"), UTF_8);
  }

  /** The host and port in a URL of any form, or else its scheme. All the rest may hold a secret. */
  public static String server(String url) {
    Matcher server = SERVER.matcher(url.strip());
    return server.matches()
        ? server.group(1)
        : url.strip().replaceFirst("(?s)^((?:jdbc:)?\\w*).*", "$1");
  }
}
