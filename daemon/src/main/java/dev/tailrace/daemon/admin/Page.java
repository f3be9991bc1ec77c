package dev.tailrace.daemon.admin;

import static java.util.Objects.requireNonNull;

import com.sun.net.httpserver.HttpExchange;
import java.io.IOException;
import java.util.Map;
import org.apache.commons.io.IOUtils;
import org.apache.commons.lang3.StringUtils;

/** The web page's files. They hold nothing of the pipeline, and so need no token. */
final class Page {
  private static final String CHARTS = "/META-INF/resources/webjars/uplot/1.6.30/dist/";
  private static final Map<String, String> FILES =
      Map.of(
          "GET /", "page/index.html",
          "GET /page.css", "page/page.css",
          "GET /page.js", "page/page.js",
          "GET /text.js", "page/text.js",
          "GET /charts.js", "page/charts.js",
          "GET /tables.js", "page/tables.js",
          "GET /uplot.js", CHARTS + "uPlot.esm.js",
          "GET /uplot.css", CHARTS + "uPlot.min.css");

  private Page() {}

  /** Returns whether the request was for one of them. */
  static boolean serve(HttpExchange exchange) throws IOException {
    String file = FILES.get(Http.request(exchange));
    if (file != null) {
      String type = file.endsWith(".js") ? "javascript" : StringUtils.substringAfterLast(file, ".");
      Http.send(
          exchange,
          200,
          "text/" + type + "; charset=utf-8",
          IOUtils.toByteArray(requireNonNull(Page.class.getResource(file))));
    }
    return file != null;
  }
}
