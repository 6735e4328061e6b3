.PHONY: build-CodecsLayer
build-CodecsLayer:
	bash build.sh "$(ARTIFACTS_DIR)/codecs"
