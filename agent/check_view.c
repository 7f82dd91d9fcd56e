#include "agent/check_view.h"

#include <string.h>

#include "base/console.h"

/* With this many operations a byte, arithmetic is what takes the time. */
#define COMPUTE_BOUND_INTENSITY 20

static struct label rate_text(const struct known_operation *known,
                              const struct case_result *result) {
    struct work work = {0};
    struct error ignored;
    operation_work(&known->operation, &result->axes, &work, &ignored);
    double bytes = (double)(work.bytes_read + work.bytes_written);
    double ns = (double)max_u64(result->summary.median, 1);
    struct label rate;
    if ((double)work.flops > COMPUTE_BOUND_INTENSITY * bytes)
        TEXT_FORMAT(rate.text, "%.1f TFLOP/s", (double)work.flops / ns / 1e3);
    else
        TEXT_FORMAT(rate.text, "%.0f GB/s", bytes / ns);
    return rate;
}

static struct label time_column(uint64_t ns) {
    return text_padded(text_duration(ns).text, -11);
}

static const char *simulation_note(const struct device *device) {
    return device->simulated ? " (simulated: the times are not measured)" : "";
}

static int case_column_width(const struct measurement *measurement) {
    size_t width = strlen("case");
    for (size_t i = 0; i < measurement->case_count; i++)
        width = max_u64(width, strlen(axes_text(&measurement->cases[i].axes).text));
    return (int)width;
}

void print_measurement(const char *name, const struct known_operation *known,
                       const struct measurement *measurement) {
    print_line("%s: %s on %s%s", name, correctness_names[measurement->correctness],
               measurement->device.hardware.product, simulation_note(&measurement->device));
    int width = case_column_width(measurement);
    if (measurement->case_count)
        print_line("  %-*s %11s %11s %8s %14s %10s", width, "case", "median", "MAD", "samples",
                   "rate", "max error");
    for (size_t i = 0; i < measurement->case_count; i++) {
        const struct case_result *result = &measurement->cases[i];
        const char *precision = operation_precision(known, &result->axes, result->max_error);
        print_line("  %-*s %s %s %8zu %14s %10.2g%s%s", width, axes_text(&result->axes).text,
                   time_column(result->summary.median).text, time_column(result->summary.mad).text,
                   result->samples.count, rate_text(known, result).text, result->max_error,
                   precision ? ", as in " : "", precision ? precision : "");
    }
    if (known->reference)
        print_line("  Judged against the %s reference %s.",
                   measurement->reference.captured ? "captured" : "packed",
                   digest_short(&measurement->reference.bundle).text);
    if (measurement->correctness == CORRECTNESS_PASSED)
        print_line(
            "  Geometric mean %s. Every launch was checked, and the negative control was caught.",
            text_duration(measurement_aggregate(measurement).ns).text);
}

void print_comparison(const char *name, const char *rival, const struct measurement *measurement) {
    int width = case_column_width(measurement);
    print_line("%s against %s: both passed on %s%s", name, rival,
               measurement->device.hardware.product, simulation_note(&measurement->device));
    print_line("  %-*s %11s %11s %7s  %s", width, "case", "median", "the other's", "rounds",
               "ratio (95% interval)");
    for (size_t i = 0; i < measurement->case_count; i++) {
        const struct case_result *result = &measurement->cases[i];
        struct ratio ratio = ratio_of_samples(&result->samples, &result->rival_samples);
        print_line("  %-*s %s %s %7zu  %s  %s", width, axes_text(&result->axes).text,
                   time_column(result->summary.median).text,
                   time_column(statistics_summarize(&result->rival_samples).median).text,
                   result->samples.count, ratio_text(ratio).text, ratio_verdict(ratio));
    }
    print_line("  Geometric mean %s: %s.", ratio_text(measurement->rival.ratio).text,
               ratio_verdict(measurement->rival.ratio));
}

void print_suite_heading(const struct device *device) {
    print_line("%s%s", device->hardware.product, simulation_note(device));
    print_line("  %-13s %-8s %-8s %11s %14s  %s", "operation", "verdict", "control", "time", "rate",
               "of the largest case");
}

void print_suite_row(const struct known_operation *known, const struct measurement *measurement) {
    char start[48];
    TEXT_FORMAT(start, "  %-13s %-8s %-8s", known->operation.name,
                correctness_names[measurement->correctness],
                measurement->control_caught ? "caught" : "-");
    if (measurement->correctness != CORRECTNESS_PASSED) {
        print_line("%s %s", start, measurement->failure.message);
        return;
    }
    const struct case_result *last = &measurement->cases[measurement->case_count - 1];
    print_line("%s %s %14s  %s", start, time_column(last->summary.median).text,
               rate_text(known, last).text, axes_text(&last->axes).text);
}
