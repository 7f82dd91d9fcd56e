/* CUDA graphs. An executable graph cannot be read, so each is described as it is instantiated. */
#include "client/capture/recorder/recorder.h"

static json_t *graphs; /* by CUgraphExec */
static _Thread_local bool is_capturing;

static json_t *describe_kernel_node(CUgraphNode node) {
    static const CUlaunchAttributeID asked[] = {
        CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW, CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION,
        CU_LAUNCH_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
        CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT};
    CUDA_KERNEL_NODE_PARAMS_v2 given = {0};
    CUlaunchAttribute attributes[ARRAY_LEN(asked)] = {{0}};
    if (driver.cuGraphKernelNodeGetParams_v2(node, &given) != CUDA_SUCCESS) return NULL;
    for (size_t i = 0; i < ARRAY_LEN(asked); i++) {
        CUlaunchAttributeValue *value = &attributes[i].value;
        if (driver.cuGraphKernelNodeGetAttribute(node, asked[i], value) != CUDA_SUCCESS) continue;
        /* A node that was given no carveout reports 0. */
        if (asked[i] != CU_LAUNCH_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT ||
            value->sharedMemCarveout)
            attributes[i].id = asked[i];
    }
    CUlaunchConfig config = {
        given.gridDimX,  given.gridDimY,       given.gridDimZ, given.blockDimX, given.blockDimY,
        given.blockDimZ, given.sharedMemBytes, NULL,           attributes,      ARRAY_LEN(asked)};
    return describe_launch(&config, given.func ? given.func : (CUfunction)given.kern,
                           given.kernelParams, given.extra);
}

static json_t *describe_graph(CUgraph graph);

/* NOLINTNEXTLINE(misc-no-recursion): a child graph is a graph, and the driver forbids cycles. */
static json_t *describe_node(CUgraphNode node) {
    CUgraphNodeType type = CU_GRAPH_NODE_TYPE_HOST;
    CUDA_MEMCPY3D copy;
    CUDA_MEMSET_NODE_PARAMS fill;
    CUgraph child;
    json_t *event = NULL;
    driver.cuGraphNodeGetType(node, &type);
    if (type == CU_GRAPH_NODE_TYPE_EMPTY) return json_pack("{s:s, s:[]}", "type", "graph", "nodes");
    if (type == CU_GRAPH_NODE_TYPE_KERNEL) event = describe_kernel_node(node);
    if (type == CU_GRAPH_NODE_TYPE_MEMCPY && !driver.cuGraphMemcpyNodeGetParams(node, &copy))
        event = describe_copy_3d(&copy);
    if (type == CU_GRAPH_NODE_TYPE_MEMSET && !driver.cuGraphMemsetNodeGetParams(node, &fill))
        event = describe_memset(&fill);
    if (type == CU_GRAPH_NODE_TYPE_GRAPH && !driver.cuGraphChildGraphNodeGetGraph(node, &child))
        event = describe_graph(child);
    /* What such a node copies is read when the graph runs, which is not now. */
    if (text_equal(json_text_at(event, "type"), "upload")) {
        json_decref(event);
        return unsupported_event("a graph that copies from the host");
    }
    return event ? event
                 : unsupported_event("a graph node of type %d (CUgraphNodeType)", (int)type);
}

static void add_dependencies(const CUgraphNode *nodes, size_t count, size_t index, json_t *event) {
    size_t edges = 0;
    driver.cuGraphNodeGetDependencies_v2(nodes[index], NULL, NULL, &edges);
    SCOPED(free_indirect) CUgraphNode *earlier = allocate(edges + 1, sizeof(CUgraphNode));
    SCOPED(free_indirect) CUgraphEdgeData *data = allocate(edges + 1, sizeof *data);
    if (edges) driver.cuGraphNodeGetDependencies_v2(nodes[index], earlier, data, &edges);
    json_t *after = json_array();
    for (size_t i = 0; i < edges; i++) {
        if (data[i].type == CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC)
            json_object_set_new(event, "programmaticSerialization", json_true());
        for (size_t j = 0; j < count; j++)
            if (nodes[j] == earlier[i]) json_array_append_new(after, json_integer((json_int_t)j));
    }
    json_object_set_new(event, "after", after);
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static json_t *describe_graph(CUgraph graph) {
    size_t count = 0;
    driver.cuGraphGetNodes(graph, NULL, &count);
    SCOPED(free_indirect) CUgraphNode *nodes = allocate(count + 1, sizeof(CUgraphNode));
    if (count) driver.cuGraphGetNodes(graph, nodes, &count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        json_t *event = describe_node(nodes[i]);
        add_dependencies(nodes, count, i, event);
        json_array_append_new(list, event);
    }
    return json_pack("{s:s, s:o}", "type", "graph", "nodes", list);
}

static void remember(CUgraphExec executable, json_t *description) {
    if (!graphs) graphs = json_object();
    json_object_set_new(graphs, handle_key(executable).text, description);
}

static void on_instantiate(const struct call *call) {
    const cuGraphInstantiateWithFlags_params *given = call->parameters;
    remember(*given->phGraphExec, describe_graph(given->hGraph));
}

static void on_update(const struct call *call) {
    const cuGraphExecUpdate_v2_params *given = call->parameters;
    remember(given->hGraphExec, describe_graph(given->hGraph));
}

/* The first parameter of each of these calls is the executable graph. */
static void on_edit(const struct call *call) {
    remember(((const cuGraphLaunch_params *)call->parameters)->hGraph,
             unsupported_event("a graph whose nodes were edited after it was instantiated (%s)",
                               call->name));
}

static void on_launch(const struct call *call) {
    const cuGraphLaunch_params *given = call->parameters;
    json_t *graph = json_object_get(graphs, handle_key(given->hGraph).text);
    if (is_recording())
        record_on_stream(call, given->hStream,
                         graph ? json_copy(graph) : unsupported_event("a graph of unknown origin"));
}

json_t *graph_capture_times(void) {
    static json_t *times;
    if (!times) times = json_array();
    return times;
}

bool graph_is_being_captured_here(void) {
    return is_capturing;
}

static void on_capture_begin_or_end(const struct call *call) {
    is_capturing = text_equal(call->name, "cuStreamBeginCapture");
    bool is_open = json_array_size(graph_capture_times()) % 2;
    if (is_open == text_equal(call->name, "cuStreamEndCapture"))
        json_array_append_new(graph_capture_times(), time_stamp());
}

const struct handler graph_handlers[] = {
    {"cuStreamBeginCapture", on_capture_begin_or_end},
    {"cuStreamEndCapture", on_capture_begin_or_end},
    {"cuGraphInstantiate", on_instantiate},
    {"cuGraphInstantiateWithFlags", on_instantiate},
    {"cuGraphInstantiateWithParams", on_instantiate},
    {"cuGraphExecUpdate", on_update},
    {"cuGraphExecNodeSetParams", on_edit},
    {"cuGraphExecKernelNodeSetParams", on_edit},
    {"cuGraphExecMemcpyNodeSetParams", on_edit},
    {"cuGraphExecMemsetNodeSetParams", on_edit},
    {"cuGraphExecChildGraphNodeSetParams", on_edit},
    {"cuGraphNodeSetEnabled", on_edit},
    {"cuGraphLaunch", on_launch},
    {0},
};
