use crate::sandbox::Sandbox;

#[test]
fn a_note_comes_back_with_the_same_values() {
    let sandbox = Sandbox::new();
    let data = r#"{"z":123456789012345678901234567890,"a":[1.50,"解析"]}"#;
    sandbox.run(&format!("append note/a seen --data '{data}'")).ok().says("version 1");
    sandbox.run("log --json").ok().says(&format!(r#""data":{data}}}"#));
    sandbox.run("verify").ok().says("1 event in 1 stream");
}
