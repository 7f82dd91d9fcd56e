/* The board's pages. Each is a function of its view's JSON, with no I/O and no script. */
#ifndef KRERUN_COORDINATOR_BOARD_PAGES_H
#define KRERUN_COORDINATOR_BOARD_PAGES_H

#include "coordinator/board/html.h"
#include "protocol/status_text.h"

struct page {
    struct buffer *out;
    const char *site; /* the board's URL without a final slash, which is safe in a shell */
    const char *log_name;
    const char *log_key; /* as one word for a shell */
    bool is_sandbox;
};

typedef void drawing(const struct page *page, const json_t *view);
drawing draw_directory, draw_run, draw_entry, draw_volunteers, draw_queue, draw_log, draw_problem;
/* Of a run's status, as an SVG file. */
void draw_badge(struct buffer *out, const json_t *status);

/* ---- What the pages share ---- */

/* `section` is the path of the one in the navigation that this is, or "". */
void frame_open(const struct page *page, const char *title, const char *section);
/* `twin` is the URL of the view, or NULL. */
void frame_close(const struct page *page, const char *twin);
/* On a phone, a list's rows wrap and show their cells' `data-label`, and a grid scrolls. */
enum table_kind { TABLE_LIST, TABLE_GRID };
/* `headings` is a list with `|` between them. One that starts with `#` is over figures. */
void table_open(struct buffer *out, enum table_kind kind, const char *label, const char *headings);
void table_close(struct buffer *out);
/* `url` may have a query. `view` has `page` and `pages`. */
void draw_pager(struct buffer *out, const char *url, const json_t *view);
/* Adds the page to a URL, unless it is the first. The caller frees it. */
struct buffer url_of_page(const char *url, uint64_t page);
/* The level of a status or of a row, and its marks. */
void draw_level(struct buffer *out, const json_t *status);
void draw_entry_link(struct buffer *out, uint64_t index);
/* Of a rerun or a card: its owner and tier, or else its key. */
void draw_runner(struct buffer *out, const json_t *holder);
/* "2,844 GB/s" for a calibration, whose copy both reads and writes its bytes. */
struct label bandwidth_text(const json_t *calibration);
/* "wrong output" for "wrong_output". */
struct label name_in_words(const char *name);
/* A sentence that a terminal also shows, with its `commands` as code and such names in words. */
void draw_prose(struct buffer *out, const char *text);

/* ---- Parts of a run's page and of an entry's ---- */

void draw_cases(struct buffer *out, const json_t *status);
void draw_citation(const struct page *page, const json_t *status);
/* Whether a rerun has a time that can be set against the claim's. */
bool rerun_is_comparable(const json_t *rerun);
/* Each such time against the claim and its band. Nothing, if there is none to draw. */
void plot_reruns(struct buffer *out, const json_t *status);
struct case_result;
void plot_samples(struct buffer *out, const struct case_result *result);

#endif
