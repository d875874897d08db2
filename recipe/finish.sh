# shellcheck shell=bash
# Runs the finish step for $PKG_NAME on the one wheel in $RAW, and installs the result.
PYTHONPATH="$RECIPE_DIR/tooling" "$BUILD_PREFIX/bin/python" -B -m triton_forge.finish \
  "$PKG_NAME" "${RAW:-$RECIPE_DIR/raw}"/*.whl "@$RECIPE_DIR/finish.args" \
  --pins "$RECIPE_DIR/pins.json" --project "$RECIPE_DIR" --wheels "$RECIPE_DIR/../wheels" --install "$SP_DIR" "$@"
