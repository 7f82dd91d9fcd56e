/* Settings and objects that any later work may depend on. A plan has none, and they are mostly made
 * long before the recorded call. */
#include "client/capture/recorder/recorder.h"

static const char *lasting_setting;

void settings_begin(void) {
    if (lasting_setting) record_event(unsupported_event("%s", lasting_setting));
}

static void note(const char *setting) {
    lasting_setting = setting;
    settings_begin();
}

static void on_limit(const struct call *call) {
    const cuCtxSetLimit_params *given = call->parameters;
    if (given->value && (given->limit == CU_LIMIT_MAX_L2_FETCH_GRANULARITY ||
                         given->limit == CU_LIMIT_PERSISTING_L2_CACHE_SIZE))
        note("a setting of the L2 cache (cuCtxSetLimit)");
}

static void on_cache_preference(const struct call *call) {
    if (((const cuCtxSetCacheConfig_params *)call->parameters)->config != CU_FUNC_CACHE_PREFER_NONE)
        note("a cache preference for all kernels (cuCtxSetCacheConfig)");
}

static void on_stream_attribute(const struct call *call) {
    const cuStreamSetAttribute_params *given = call->parameters;
    if (given->attr == CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW &&
        given->param->accessPolicyWindow.num_bytes)
        note("a setting of the L2 cache (cuStreamSetAttribute)");
}

/* A handle is a small number, which cannot be told from a kernel's other arguments. */
static void on_texture(const struct call *call) {
    note(text_starts_with(call->name, "cuTex") ? "a texture (cuTexObjectCreate)"
                                               : "a surface (cuSurfObjectCreate)");
}

const struct handler setting_handlers[] = {
    {"cuTexObjectCreate", on_texture},
    {"cuSurfObjectCreate", on_texture},
    {"cuCtxSetLimit", on_limit},
    {"cuCtxSetCacheConfig", on_cache_preference},
    {"cuStreamSetAttribute", on_stream_attribute},
    {0},
};
