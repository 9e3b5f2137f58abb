use crate::*;

#[test]
fn a_wait_is_logged_and_an_interruption_names_its_last_state() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let log = terraform.directory().join("provider.log");
    terraform.env("TF_LOG_PROVIDER", "info").env("TF_LOG_PATH", log.to_str().unwrap());
    let running = terraform.write(manifest(&shop("shop", 1, json!({"disk": "ssd"})))).spawn_apply();
    eks_sandbox::eventually("the log says why the pod waits", || {
        let text = std::fs::read_to_string(&log).unwrap_or_default();
        text.lines().any(|line| line.contains("waiting:") && line.contains("pod "))
    });
    running.interrupt();
    let error = running.wait().unwrap_err().errors().join("\n");
    assert!(error.contains("The latest wait saw this") && error.contains("default/shop"), "{error}");
}

#[test]
fn an_invalid_image_name_fails_without_waiting_for_the_timeout() {
    let sandbox = Sandbox::start();
    let terraform = sandbox.terraform(PROVIDER);
    let linux = json!({"kubernetes.io/os": "linux"});
    let failure = terraform.write(manifest(&shop("shop: 1", 1, linux.clone()))).try_apply().unwrap_err();
    assert!(!failure.assert_contains("InvalidImageName").contains("timed out"), "{failure}");
    terraform.write(manifest(&shop("shop:1", 1, linux))).apply();
}
