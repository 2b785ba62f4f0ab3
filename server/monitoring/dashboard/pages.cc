#include "server/monitoring/dashboard/pages.h"

// Defines `name` as a file's text, ending in a zero.
#define SIGMILL_EMBED(name, path)                                                      \
  asm(".pushsection .rodata\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection"); \
  extern "C" [[gnu::visibility("hidden")]] const char name[]

SIGMILL_EMBED(sigmill_index_html, SIGMILL_PAGES "/index.html");
SIGMILL_EMBED(sigmill_style_css, SIGMILL_PAGES "/style.css");
SIGMILL_EMBED(sigmill_alerts_js, SIGMILL_PAGES "/alerts.js");
SIGMILL_EMBED(sigmill_causes_js, SIGMILL_PAGES "/causes.js");
SIGMILL_EMBED(sigmill_charts_js, SIGMILL_PAGES "/charts.js");
SIGMILL_EMBED(sigmill_dashboard_js, SIGMILL_PAGES "/dashboard.js");
SIGMILL_EMBED(sigmill_limits_js, SIGMILL_PAGES "/limits.js");
SIGMILL_EMBED(sigmill_tables_js, SIGMILL_PAGES "/tables.js");
SIGMILL_EMBED(sigmill_view_js, SIGMILL_PAGES "/view.js");
SIGMILL_EMBED(sigmill_chart_js, SIGMILL_CHART_JS);

namespace sigmill::server {

Site::Routes DashboardRoutes() {
  const auto file = [](const char* text, const std::string& type) {
    return Site::Route{[page = Page(200, text, "text/" + type + "; charset=utf-8")](
                           std::string_view /*query*/) { return page; }};
  };
  return {{"/", file(sigmill_index_html, "html")},
          {"/static/style.css", file(sigmill_style_css, "css")},
          {"/static/alerts.js", file(sigmill_alerts_js, "javascript")},
          {"/static/causes.js", file(sigmill_causes_js, "javascript")},
          {"/static/charts.js", file(sigmill_charts_js, "javascript")},
          {"/static/dashboard.js", file(sigmill_dashboard_js, "javascript")},
          {"/static/limits.js", file(sigmill_limits_js, "javascript")},
          {"/static/tables.js", file(sigmill_tables_js, "javascript")},
          {"/static/view.js", file(sigmill_view_js, "javascript")},
          {"/static/chart.js", file(sigmill_chart_js, "javascript")}};
}

}  // namespace sigmill::server
