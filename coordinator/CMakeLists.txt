# All but what takes over the process, so that tests can link it.
add_library(krerun_coordinator STATIC
  accept.c agents.c api.c assessment.c blobs.c cards.c conduct.c endorse.c export_log.c findings.c holds.c home.c
  import.c imports.c init.c intake.c journal.c levels.c log_files.c metrics.c operator.c
  operator_keys.c policy_tables.c queue.c quotas.c routes.c send_results.c tree.c watermark.c withdraw.c
  workload.c
  board/badge.c board/board.c board/citation.c board/entry_page.c board/frame.c board/html.c
  board/network_pages.c board/plots.c board/prose.c board/run_cases.c board/run_page.c board/runs_page.c
  front/listener.c front/origin.c front/throttle.c front/visitors.c front/web.c
  scheduling/census.c scheduling/docket.c scheduling/needs.c scheduling/outlook.c
  scheduling/roster.c scheduling/scheduler.c scheduling/sweep.c
  store/blobs.c store/cards.c store/censuses.c store/directory.c store/index.c store/levels.c
  store/log.c store/peers.c store/queue.c store/schema.c
  upkeep/catch_up.c upkeep/copies.c upkeep/recovery.c upkeep/reindex.c
  views/directory.c views/entries.c views/queue.c views/run.c views/views.c views/volunteers.c)
embed_text(krerun_coordinator board_style board/style.css)
embed_text(krerun_coordinator board_icon board/icon.svg)
embed_text(krerun_coordinator openapi_text openapi.json)
target_link_libraries(krerun_coordinator PUBLIC
  krerun_kernels krerun_postgres krerun_log_reader PkgConfig::libzmq PkgConfig::libmicrohttpd)

add_executable(krerun-coordinator main.c json_pool.c serve.c front/gateway.c front/meter.c)
target_link_libraries(krerun-coordinator PRIVATE krerun_coordinator Threads::Threads)
