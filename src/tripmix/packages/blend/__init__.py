"""The blend: a softmax over the packages on sale, linear in ingredients with learned weights."""
