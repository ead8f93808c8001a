#include "program.h"

#define US HB_NS_PER_US
#define NR_BUILT_IN_OPS 40

/* Short on the device, so that the host's lead is still small when the second op begins. */
static const struct lab_op first_op = {
	"aten::embedding", "aclnnEmbedding", "aclnnEmbedding_GatherV2AiCore_GatherV2",
	"AI_VECTOR_CORE",  40 * US,	     12 * US,
	200 * US,
};

static const struct lab_op layer[] = {
	{ "aten::layer_norm", "aclnnLayerNorm", "aclnnLayerNorm_LayerNormV3_LayerNormV3",
	  "AI_VECTOR_CORE", 50 * US, 14 * US, 180 * US },
	{ "aten::addmm", "aclnnAddmm", "aclnnAddmm_MatMulCommon_MatMulV2", "AI_CORE", 70 * US,
	  17 * US, 760 * US },
	{ "aten::softmax", "aclnnSoftmax", "aclnnSoftmax_SoftmaxAiCore_SoftmaxV2", "AI_VECTOR_CORE",
	  45 * US, 14 * US, 300 * US },
	{ "aten::matmul", "aclnnMatmul", "aclnnMatmul_MatMulCommon_MatMulV2", "AI_CORE", 65 * US,
	  17 * US, 820 * US },
	{ "aten::gelu", "aclnnGelu", "aclnnGelu_Gelu_Gelu", "AI_VECTOR_CORE", 40 * US, 13 * US,
	  220 * US },
	{ "aten::add", "aclnnAdd", "aclnnAdd_AddAiCore_Add", "AI_VECTOR_CORE", 35 * US, 12 * US,
	  140 * US },
};

int lab_program_built_in(struct lab_program *program)
{
	HB_TRY(HB_PUSH(&program->ops, first_op));
	for (size_t i = 0; program->ops.nr < NR_BUILT_IN_OPS; i++)
		HB_TRY(HB_PUSH(&program->ops, layer[i % HB_COUNT(layer)]));
	return 0;
}

void lab_program_free(struct lab_program *program)
{
	HB_VEC_FREE(&program->ops);
	hb_names_free(&program->strings);
}
