package dev.tailrace.daemon;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.util.Map;
import org.junit.jupiter.api.Test;

class SqlLocaleTest extends RigTest {
  @Test
  void theMachinesZoneAndCalendarChangeNoResult() throws Exception {
    db.execute(
        "create table t (at timestamptz primary key); insert into t values ('2026-01-31 23:30+00')");
    rig.sync();
    ProcessBuilder sql =
        new ProcessBuilder(
                Rig.HOME.resolve("bin/tailrace").toString(),
                "sql",
                rig.file.toString(),
                "select year(\"at\") || '/' || day(\"at\") || ' ' || \"at\"::varchar from t",
                "--format",
                "csv")
            .redirectErrorStream(true);
    sql.environment()
        .putAll(Map.of("TZ", "Asia/Bangkok", "LC_ALL", "th_TH.UTF-8", "LANG", "th_TH.UTF-8"));
    assertThat(new String(sql.start().getInputStream().readAllBytes(), UTF_8))
        .contains("2026/31 2026-01-31 23:30:00+00");
  }
}
