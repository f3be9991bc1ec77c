package dev.tailrace.daemon.admin;

import com.sun.net.httpserver.HttpExchange;
import java.io.IOException;
import java.net.URL;
import java.util.Map;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.commons.io.IOUtils;
import org.apache.commons.lang3.StringUtils;

/** The web page's files. They hold nothing of the pipeline, and so need no token. */
final class Page {
  private static final String CHARTS = "/META-INF/resources/webjars/uplot/1.6.30/dist/";
  private static final Map<String, String> ELSEWHERE =
      Map.of("GET /uplot.js", CHARTS + "uPlot.esm.js", "GET /uplot.css", CHARTS + "uPlot.min.css");

  private static final Pattern OWN = Pattern.compile("GET /([a-z]+\\.(?:js|css))");

  private Page() {}

  /** Returns whether the request was for one of them. */
  static boolean serve(HttpExchange exchange, String request, boolean ofFolder) throws IOException {
    Matcher own = OWN.matcher(request);
    String file =
        request.equals("GET /")
            ? (ofFolder ? "page/pipelines.html" : "page/index.html")
            : ELSEWHERE.getOrDefault(request, own.matches() ? "page/" + own.group(1) : "");
    URL found = file.isEmpty() ? null : Page.class.getResource(file);
    if (found != null) {
      String type = file.endsWith(".js") ? "javascript" : StringUtils.substringAfterLast(file, ".");
      Http.send(exchange, 200, "text/" + type + "; charset=utf-8", IOUtils.toByteArray(found));
    }
    return found != null;
  }
}
