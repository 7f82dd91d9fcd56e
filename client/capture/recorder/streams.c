/* The calls that order work: streams, events, and the host waiting for either. */
#include "client/capture/recorder/recorder.h"

void record_on_stream(const struct call *call, CUstream stream, json_t *event) {
    CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
    unsigned flags = 0;
    if (!stream) stream = call->per_thread ? CU_STREAM_PER_THREAD : CU_STREAM_LEGACY;
    if (event && is_recording() && stream != CU_STREAM_LEGACY) {
        driver.cuStreamIsCapturing(stream, &status);
        if (status == CU_STREAM_CAPTURE_STATUS_NONE) driver.cuStreamGetFlags(stream, &flags);
    }
    if (!event || status != CU_STREAM_CAPTURE_STATUS_NONE) {
        json_decref(event);
        return;
    }
    json_object_set_new(event, "stream", json_integer(JSON_ADDRESS(stream)));
    if (flags & CU_STREAM_NON_BLOCKING) json_object_set_new(event, "nonBlocking", json_true());
    record_event(event);
}

static json_t *about_event(const char *type, CUevent event) {
    return json_pack("{s:s, s:I}", "type", type, "event", JSON_ADDRESS(event));
}

static void on_event_record(const struct call *call) {
    const cuEventRecord_params *given = call->parameters;
    record_on_stream(call, given->hStream, about_event("record", given->hEvent));
}

static void on_stream_wait(const struct call *call) {
    const cuStreamWaitEvent_params *given = call->parameters;
    record_on_stream(call, given->hStream, about_event("wait", given->hEvent));
}

/* A query that succeeds tells the host as much as waiting does. */
static void on_stream_done(const struct call *call) {
    const cuStreamSynchronize_params *given = call->parameters;
    record_on_stream(call, given->hStream, json_pack("{s:s}", "type", "synchronize"));
}

static void on_event_done(const struct call *call) {
    const cuEventSynchronize_params *given = call->parameters;
    record_event(about_event("synchronize", given->hEvent));
}

static void on_context_done(const struct call *call) {
    (void)call;
    record_event(json_pack("{s:s}", "type", "synchronize"));
}

const struct handler stream_handlers[] = {
    {"cuEventRecord", on_event_record},
    {"cuEventRecordWithFlags", on_event_record},
    {"cuStreamWaitEvent", on_stream_wait},
    {"cuStreamSynchronize", on_stream_done},
    {"cuStreamQuery", on_stream_done},
    {"cuEventSynchronize", on_event_done},
    {"cuEventQuery", on_event_done},
    {"cuCtxSynchronize", on_context_done},
    {0},
};
