.PHONY: build-Layer
build-Layer:
	echo "from the layer" >"$(ARTIFACTS_DIR)/greeting"
