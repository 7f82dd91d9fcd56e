/* Inline SVG. Across, positions are percentages and there is no viewBox, so that a plot fills any
 * width while its text keeps its size. */
#include <math.h>

#include "base/files.h"
#include "coordinator/board/pages.h"
#include "protocol/judgement.h"

#define MOST_ANNOTATIONS 16
#define ROW_HEIGHT 24
#define MIDDLE 65.0 /* the claim's place; the names are to the left of the axis */
#define HALF_WIDTH 32.0

struct axis_of_time {
    double claim, reach;
};

static double place(struct axis_of_time axis, uint64_t ns) {
    return MIDDLE + HALF_WIDTH * fmin(1, fmax(-1, ((double)ns - axis.claim) / axis.reach));
}

bool rerun_is_comparable(const json_t *rerun) {
    return json_at(rerun, "latencyNs") &&
           !text_equal(json_text_at(rerun, "timing"), timing_names[TIMING_NOT_COMPARABLE]);
}

/* All that count, and the latest others. */
static json_t *choose_reruns(const json_t *status) {
    const json_t *reruns = json_at(status, "reruns");
    json_t *chosen = json_array();
    size_t others = 0;
    for (size_t i = json_array_size(reruns); i-- > 0;) {
        json_t *rerun = json_array_get(reruns, i);
        if (rerun_is_comparable(rerun) && (flag_at(rerun, "counts") || others++ < MOST_ANNOTATIONS))
            json_array_insert(chosen, 0, rerun);
    }
    return chosen;
}

/* A stranger's wild time must not squeeze the band out of sight, so it falls off the edge. */
static struct axis_of_time fit_axis(const json_t *claim, const json_t *reruns) {
    double ns = (double)json_count_at(claim, "latencyNs");
    double band = (double)json_count_at(claim, "band.highNs") - ns;
    double reach = 1.5 * band;
    for (size_t i = 0; i < json_array_size(reruns); i++) {
        double away =
            1.15 * fabs((double)json_count_at(json_array_get(reruns, i), "latencyNs") - ns);
        if (away <= 6 * band) reach = fmax(reach, away);
    }
    return (struct axis_of_time){ns, fmax(1, fmin(reach, fmax(ns, band)))};
}

static void plot_rerun(struct buffer *out, struct axis_of_time axis, const json_t *rerun, int y) {
    uint64_t ns = json_count_at(rerun, "latencyNs");
    bool is_community = text_equal(json_text_at(rerun, "tier"), "community");
    html(out, "<text x=\"0\" y=\"%d\">#%" PRIu64 " %.12s</text>", y + 4,
         json_count_at(rerun, "entry"), json_text_at(rerun, is_community ? "tier" : "owner"));
    if (fabs((double)ns - axis.claim) > axis.reach) {
        bool is_slower = (double)ns > axis.claim;
        html(out, "<text x=\"%.1f%%\" y=\"%d\" text-anchor=\"%s\">%s%s%s</text>", place(axis, ns),
             y + 4, is_slower ? "end" : "start", is_slower ? "" : "← ", text_duration(ns).text,
             is_slower ? " →" : "");
        return;
    }
    html(out,
         "<line class=\"interval\" x1=\"%.2f%%\" x2=\"%.2f%%\" y1=\"%d\" y2=\"%d\"/>"
         "<circle class=\"%s\" cx=\"%.2f%%\" cy=\"%d\" r=\"4\"><title>%s</title></circle>",
         place(axis, json_count_at(rerun, "lowNs")), place(axis, json_count_at(rerun, "highNs")), y,
         y, flag_at(rerun, "counts") ? "dot" : "ring", place(axis, ns), y, text_duration(ns).text);
}

/* Of a claim that can be compared at all, nothing else keeps a time from it. */
static bool has_other_gpu(const json_t *status) {
    size_t i;
    json_t *rerun;
    json_array_foreach (json_at(status, "reruns"), i, rerun)
        if (json_at(rerun, "latencyNs") && !rerun_is_comparable(rerun)) return true;
    return false;
}

void plot_reruns(struct buffer *out, const json_t *status) {
    const json_t *claim = json_at(status, "claim");
    json_auto_t *reruns = choose_reruns(status);
    if (!json_array_size(reruns) || !json_at(claim, "band")) return;
    struct axis_of_time axis = fit_axis(claim, reruns);
    int height = ROW_HEIGHT * (int)json_array_size(reruns) + 8;
    double low = place(axis, json_count_at(claim, "band.lowNs"));
    double high = place(axis, json_count_at(claim, "band.highNs"));
    html(out,
         "<figure class=\"reruns\"><svg width=\"100%%\" height=\"%d\" role=\"img\" "
         "aria-label=\"Each rerun's time against the claim. The table below has the figures.\">",
         height + 20);
    html(out, "<rect class=\"band\" x=\"%.2f%%\" width=\"%.2f%%\" height=\"%d\"/>", low, high - low,
         height);
    html(out,
         "<line class=\"mark\" x1=\"%.0f%%\" x2=\"%.0f%%\" y2=\"%d\"/>"
         "<line class=\"axis\" x1=\"%.0f%%\" x2=\"%.0f%%\" y1=\"%d\" y2=\"%d\"/>",
         MIDDLE, MIDDLE, height, MIDDLE - HALF_WIDTH, MIDDLE + HALF_WIDTH, height, height);
    for (int side = -1; side <= 1; side++)
        html(out, "<text x=\"%.0f%%\" y=\"%d\" text-anchor=\"%s\">%s</text>",
             MIDDLE + side * HALF_WIDTH, height + 15,
             side < 0 ? "start"
             : side   ? "end"
                      : "middle",
             side ? path_format("%+.0f%%", 100 * side * axis.reach / axis.claim).text
                  : time_at(claim, "latencyNs").text);
    for (size_t i = 0; i < json_array_size(reruns); i++)
        plot_rerun(out, axis, json_array_get(reruns, i), 4 + ROW_HEIGHT * (int)i + ROW_HEIGHT / 2);
    html(out,
         "</svg><figcaption>The line is the claim, and the shade its band. Dots count towards the "
         "level, and rings only "
         "annotate. Bars are 95%% intervals.%s</figcaption></figure>\n",
         has_other_gpu(status) ? " Times from another kind of GPU are only in the table." : "");
}

#define TOP 8.0
#define SPAN 88.0
#define LEFT 23.0

struct range {
    uint64_t low, high;
};

static void widen(struct range *range, const struct samples *samples) {
    for (size_t i = 0; i < samples->count; i++)
        *range = (struct range){min_u64(range->low, samples->ns[i]),
                                max_u64(range->high, samples->ns[i])};
}

static double height_of(struct range range, uint64_t ns) {
    if (range.high == range.low) return TOP + SPAN / 2;
    return TOP + SPAN * ((double)range.high - (double)ns) / (double)(range.high - range.low);
}

static void plot_series(struct buffer *out, struct range range, const struct samples *samples,
                        const char *style) {
    html(out, "<g class=\"%s\">", style);
    for (size_t i = 0; i < samples->count; i++)
        html(out, "<circle cx=\"%.2f%%\" cy=\"%.1f\" r=\"2\"/>",
             LEFT + (99 - LEFT) * ((double)i + 0.5) / (double)samples->count,
             height_of(range, samples->ns[i]));
    html(out, "</g>");
}

/* The ends of a narrow range may round to the same text. */
static struct label low_label(struct range range) {
    struct label label = text_duration(range.low);
    if (text_equal(label.text, text_duration(range.high).text))
        TEXT_FORMAT(label.text, "%" PRIu64 " ns less", range.high - range.low);
    return label;
}

void plot_samples(struct buffer *out, const struct case_result *result) {
    const struct summary *summary = &result->summary;
    struct range range = {summary->median, summary->median};
    widen(&range, &result->samples);
    widen(&range, &result->rival_samples);
    double median = height_of(range, summary->median);
    double top = height_of(range, summary->high);
    html(out,
         "<figure><figcaption><b>%s</b> median %s of %zu, error %s</figcaption>"
         "<svg width=\"100%%\" height=\"%.0f\" role=\"img\" aria-label=\"Samples from %s to %s\">"
         "<rect class=\"band\" x=\"%.0f%%\" width=\"%.0f%%\" y=\"%.1f\" height=\"%.1f\"/>"
         "<line class=\"mark\" x1=\"%.0f%%\" x2=\"100%%\" y1=\"%.1f\" y2=\"%.1f\"/>",
         axes_text(&result->axes).text, text_duration(summary->median).text, result->samples.count,
         path_format("%.3g", result->max_error).text, SPAN + 2 * TOP, text_duration(range.low).text,
         text_duration(range.high).text, LEFT, 100 - LEFT, top,
         height_of(range, summary->low) - top, LEFT, median, median);
    html(out, "<text x=\"0\" y=\"%.1f\">%s</text>", height_of(range, range.high) + 4,
         text_duration(range.high).text);
    if (range.low < range.high)
        html(out, "<text x=\"0\" y=\"%.1f\">%s</text>", height_of(range, range.low) + 4,
             low_label(range).text);
    plot_series(out, range, &result->samples, "dot");
    plot_series(out, range, &result->rival_samples, "ring");
    html(out, "</svg></figure>\n");
}
