#include "program.h"

#define OP(name, api, kernel, core, host_us, launch_us, device_us)                                 \
	{                                                                                          \
		"aten::" name, "aclnn" api, "aclnn" api "_" kernel, "AI_" core,                    \
			(host_us)*HB_NS_PER_US, (launch_us)*HB_NS_PER_US, (device_us)*HB_NS_PER_US \
	}

/* Short on the device, so that the host's lead is still small when the second op begins. */
static const struct lab_op first_op =
	OP("embedding", "Embedding", "GatherV2AiCore_GatherV2", "VECTOR_CORE", 40, 12, 200);

static const struct lab_op layer[] = {
	OP("layer_norm", "LayerNorm", "LayerNormV3_LayerNormV3", "VECTOR_CORE", 50, 14, 180),
	OP("addmm", "Addmm", "MatMulCommon_MatMulV2", "CORE", 70, 17, 760),
	OP("softmax", "Softmax", "SoftmaxAiCore_SoftmaxV2", "VECTOR_CORE", 45, 14, 300),
	OP("matmul", "Matmul", "MatMulCommon_MatMulV2", "CORE", 65, 17, 820),
	OP("gelu", "Gelu", "Gelu_Gelu", "VECTOR_CORE", 40, 13, 220),
	OP("add", "Add", "AddAiCore_Add", "VECTOR_CORE", 35, 12, 140),
};

const struct lab_op lab_small_ops[LAB_NR_SMALL_OPS] = {
	OP("mul", "Mul", "MulAiCore_Mul", "VECTOR_CORE", 2, 2, 10),
	OP("sub", "Sub", "SubAiCore_Sub", "VECTOR_CORE", 2, 2, 10),
	OP("div", "Div", "DivAiCore_Div", "VECTOR_CORE", 2, 2, 10),
	OP("sqrt", "Sqrt", "SqrtAiCore_Sqrt", "VECTOR_CORE", 2, 2, 10),
	OP("neg", "Neg", "NegAiCore_Neg", "VECTOR_CORE", 2, 2, 10),
	OP("abs", "Abs", "AbsAiCore_Abs", "VECTOR_CORE", 2, 2, 10),
	OP("exp", "Exp", "ExpAiCore_Exp", "VECTOR_CORE", 2, 2, 10),
	OP("clamp", "Clamp", "ClampAiCore_Clamp", "VECTOR_CORE", 2, 2, 10),
};

const struct lab_op lab_all_reduce = {
	.name = "c10d::allreduce_",
	.api = "HcclAllreduce",
	.kernel = "hcom_allReduce_",
	.host_ns = 40 * HB_NS_PER_US,
	.launch_ns = 30 * HB_NS_PER_US,
	.device_ns = 600 * HB_NS_PER_US,
};

int lab_program_built_in(struct lab_program *program, size_t nr_ops)
{
	HB_TRY(HB_PUSH(&program->ops, first_op));
	for (size_t i = 0; program->ops.nr < nr_ops; i++)
		HB_TRY(HB_PUSH(&program->ops, layer[i % HB_COUNT(layer)]));
	return 0;
}

void lab_program_free(struct lab_program *program)
{
	HB_VEC_FREE(&program->ops);
	hb_names_free(&program->strings);
}
