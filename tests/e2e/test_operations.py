"""Operations that are defined by data, from `krerun define` to an audited attestation."""

import base64
import copy
import json

from harness import SOURCE, Case, NetworkCase, stand_in


def tensor(name, dtype="fp32"):
    return {"name": name, "tensor": {"dtype": dtype, "shape": ["n"]}}


DEFINITION = {
    "name": "product",
    "manifest": {"apiVersion": "kernelindex.dev/v1alpha1", "kind": "OperationSpec", "metadata": {"name": "product"}, "spec": {
        "family": "elementwise", "axes": {"n": {"role": "variable", "type": "integer"}},
        "inputs": [tensor("a"), {"name": "unused", "scalar": {"dtype": "fp32"}}, tensor("b")], "outputs": [tensor("c")],
        "semantics": {"mutation": "none", "determinism": "deterministic"}}},
    "bytesRead": "8 * n", "bytesWritten": "4 * n", "flops": "n",
    "inputs": {"a": {"distribution": "normal", "mean": -1, "deviation": 2}, "unused": {"value": 0.5},
               "b": {"distribution": "uniform", "low": 1, "high": 3}},
    "tolerances": {"c": {"relative": 1e-7, "neighbours": 1e-8}},
    "cases": [{"n": 130}, {"n": 2001}],
}


class Defining:
    def plan(self, folder, entry, operation="product", block=64):
        self.write(f"{folder}/product.ptx", (SOURCE / "tests/kernels/product.ptx").read_bytes())
        launch = {"type": "launch", "entry": entry, "grid": [f"ceil_div(n, {block})"], "block": [block],
                  "arguments": [{"buffer": name} for name in "abc"] + [{"u64": "n"}]}
        self.write(f"{folder}/plan.json", {"version": 1, "name": entry, "operation": operation, "plans": [{"steps": [launch]}],
                                           "modules": [{"name": "main", "files": ["product.ptx"]}]})
        return folder

    def definition(self, kernel="product", block=64, **members):
        definition = DEFINITION | members
        self.write("source/operation.json", definition)
        self.plan("source/reference", "product_in_fp64", definition["name"], block)
        self.plan("source/kernel", kernel, definition["name"])
        return "source"


class Locally(Defining, Case):
    def test_a_defined_operation_judges_kernels(self):
        cases = self.json("krerun", "define", self.definition())["measurement"]["cases"]
        self.assertGreater(min(share for case in cases for share in case["controlsRefused"].values()), 0.99)
        self.assertTrue(0 < cases[1]["maxError"] < 2e-6)
        self.assertIn({"name": "product", "origin": "local"},
                      [{key: row[key] for key in ["name", "origin"]} for row in self.json("krerun", "operations")["operations"]])

        self.call("krerun", "pack", self.plan("wrong", "product_with_a_flaw"))
        failure = self.json("krerun-agent", "check", "product_with_a_flaw.bundle", code=1)["measurement"]["failure"]
        self.assertRegex(failure["message"], r"n=130, launch 0: c\[128\] is .*, not .* ± .*; 1 of 130 elements is wrong")
        self.assertEqual([failure["element"][key] for key in ["case", "launch", "tensor", "index"]], [0, 0, "c", 128])
        self.refused(2, "no reference for the case n=5", "krerun", "pack", "wrong", "--case", "n=5", remedy="n=130")
        self.refused(2, "no operation 'product'", "krerun-agent", "check", "product_with_a_flaw.bundle", "--state", "elsewhere",
                     remedy="krerun operations")

    def test_admission_needs_a_tolerance_that_tells_right_from_wrong(self):
        narrow = DEFINITION["inputs"] | {"a": {"distribution": "normal", "mean": 1, "deviation": 0.001},
                                         "b": {"distribution": "uniform", "low": 1, "high": 1.001}}
        for members, cause in [
            ({"tolerances": {"c": {"absolute": 1000}}}, "does not refuse the answer to other inputs"),
            ({"tolerances": {"c": {"relative": 1}}}, "does not refuse zeros"),
            ({"tolerances": {"c": {"relative": 0.1}}, "inputs": narrow}, "does not refuse the answer to other inputs"),
            ({"tolerances": {"c": {}}}, "the kernel and the reference disagree"),
            ({"kernel": "product_with_a_flaw"}, "the kernel and the reference disagree"),
        ]:
            with self.subTest(members):
                self.refused(1, cause, "krerun", "define", self.definition(**members))
        self.assertEqual(self.names("."), ["source", "state"])
        self.assertEqual(self.names("state/operations"), [])

    def test_the_controls_of_a_tiny_output_do_not_fail_by_chance(self):
        small = {"distribution": "integers", "low": 0, "high": 3}
        self.call("krerun", "define", self.definition(inputs=DEFINITION["inputs"] | {"a": small, "b": small}, cases=[{"n": 2}]))
        self.call("krerun", "pack", "source/kernel")
        for seed in range(6):
            self.call("krerun-agent", "check", "product.bundle", "--seed", f"{seed:064x}")

    def test_a_reference_that_writes_out_of_bounds_blames_no_kernel(self):
        plan = f"{self.definition(cases=[{'n': 130}])}/reference/plan.json"
        self.write(plan, self.read(plan).replace('"u64": "n"', '"u64": "n + 9"'))
        self.refused(3, "the operation's reference: .*past the end of 'c'", "krerun", "define", "source")

    def test_only_the_same_operation_is_replaced(self):
        for _ in range(2):
            self.call("krerun", "define", self.definition())
        self.refused(2, "holds something else", "krerun", "define", self.definition(name="other"), "--output", "product.operation")
        self.assertIn("n=2001", self.call("krerun", "operations", "product").stdout)

    def test_a_bad_definition(self):
        def drawn(**rule):
            return {"inputs": DEFINITION["inputs"] | {"b": rule}}

        for members, cause in [
            ({"name": "matmul"}, "'matmul' is a built-in operation"),
            ({"inputs": {"a": DEFINITION["inputs"]["a"]}}, 'inputs: lacks "unused"'),
            ({"inputs": DEFINITION["inputs"] | {"d": {}}}, "not in spec.inputs"),
            ({"inputs": DEFINITION["inputs"] | {"unused": {"value": "x"}}}, "inputs.unused: a scalar takes one fixed value"),
            (drawn(distribution="poisson"), "inputs.b.distribution: must be one of"),
            (drawn(distribution="bits"), 'fp32 cannot be drawn as "bits"'),
            (drawn(distribution="uniform", low=2, high=1), '"low" must be below "high"'),
            (drawn(distribution="normal", mean=0, deviation=1e38), "do not fit fp32"),
            (drawn(distribution="integers", low=0, high="n - 200"), "the \"high\" of 'b'"),
            ({"tolerances": {"c": {"rtol": 1}}}, 'unknown member "rtol"'),
            ({"bytesRead": "9 * n"}, "more than the tensors hold"),
            ({"referencePrecision": "fp16"}, "must be fp64 or fp32"),
            ({"admission": {}}, "which this command adds"),
        ]:
            with self.subTest(members):
                self.refused(2, cause, "krerun", "define", self.definition(**members))
        self.refused(2, "already exists and holds something else", "krerun", "define", self.definition(), "--output", "source")
        self.write("bare/operation.json", DEFINITION)
        self.refused(2, "has neither reference.py nor reference/plan.json", "krerun", "define", "bare")

    def test_the_examples_are_valid_definitions(self):
        for folder in [*SOURCE.glob("operations/*"), SOURCE / "tests/capture/mixed_types"]:
            self.write("bare/operation.json", (folder / "operation.json").read_text())
            self.refused(2, "has neither reference.py", "krerun", "define", "bare")


class OnANetwork(Defining, NetworkCase):
    def accept(self, **members):
        self.call("krerun", "define", self.definition(**members), "--output", "made", "--state", "operator")
        return ["krerun-coordinator", "accept", "net", "made"]

    def publish_product(self):
        self.call("krerun", "pack", self.plan("mine", "product"))
        self.call("krerun-agent", "check", "product.bundle")
        return self.json("krerun", "publish", "product.bundle")["run"]

    def test_an_attestation_names_the_reference_and_who_accepted_it(self):
        self.refused(2, "no defined operation 'product'", "krerun", "operations", "product")
        self.call(*self.accept())
        run = self.publish_product()
        self.join("runner", "operator")
        status = self.rerun(run, "runner")
        self.assertEqual(status["level"], "verified")
        envelope = self.get(f"/api/v1/entries/{self.size() - 1}")["envelope"]
        used = json.loads(base64.b64decode(envelope["payload"]))["predicate"]["measurement"]["reference"]
        self.assertEqual((used["acceptedBy"], used["captured"]), (self.network["operator"], False))
        self.assertEqual(used["bundle"], json.loads(self.read("made/operation.json"))["reference"]["bundle"])
        self.assertIn(f"accepted by key {self.network['operator'][:8]}", self.call("krerun", "status", run).stdout)
        self.audit("--deep")
        self.call("krerun-coordinator", "export-log", "net", "export")
        self.assertIn(f"{used['bundle'][7:]}.json", self.names("export/bundles"))

    def test_only_a_proved_definition_is_accepted_and_it_never_changes(self):
        accept = self.accept()
        proved = json.loads(self.read("made/operation.json"))
        for edited, cause in [(proved | {"tolerances": {"c": {"absolute": 1000}}}, "not a pass under this very definition"),
                              ({key: value for key, value in proved.items() if key != "admission"}, "no GPU has proved")]:
            self.write("made/operation.json", edited)
            self.refused(2, cause, *accept)
        self.write("made/operation.json", proved)
        self.call(*accept)
        self.refused(2, "already accepted as 'product', with other rules", *self.accept(tolerances={"c": {"relative": 0.01}}))
        manifest = copy.deepcopy(DEFINITION["manifest"])
        manifest["spec"]["family"] = "other"
        self.refused(2, "another operation is already named 'product'", *self.accept(manifest=manifest))
        self.refused(2, "already has a reference for sm_90", *self.accept(block=32))
        self.env |= stand_in(capability=80)
        self.assertRegex(self.call(*self.accept(block=32)).stderr, r"Key \w+ proved them on .*at least (99|100)")
        for options, reference in [([], proved), (["--sm", 86], json.loads(self.read("made/operation.json")))]:
            self.call("krerun", "operations", "product", *options)
            self.assertEqual(json.loads(self.read("state/operations/product/operation.json"))["reference"], reference["reference"])
        self.assertEqual([row["name"] for row in self.get("/api/v1/operations")["operations"]].count("product"), 2)

    def test_a_publisher_cannot_loosen_the_tolerance(self):
        self.call(*self.accept())
        self.call("krerun", "define", self.definition(tolerances={"c": {"relative": 0.01}}))
        self.call("krerun", "pack", self.plan("mine", "product_with_a_flaw"))
        self.call("krerun-agent", "check", "product_with_a_flaw.bundle")
        size = self.size()
        self.refused(2, "not judged by a reference that this network's operator accepted", "krerun", "publish",
                     "product_with_a_flaw.bundle", remedy="krerun operations")
        self.assertEqual(self.size(), size)
        self.call("krerun", "operations", "product")
        self.call("krerun-agent", "check", "product_with_a_flaw.bundle", code=1)


class OutsideASandbox(Defining, NetworkCase):
    init_options = []

    def test_a_simulated_proof_is_refused(self):
        self.call("krerun", "define", self.definition())
        self.refused(2, "proved on a simulated device", "krerun-coordinator", "accept", "net", "product.operation")
